-- For tests that write files.  Include loading.sql and jobs.sql first.

CREATE FUNCTION bytes_of(name text) RETURNS bytea
RETURN pg_read_binary_file(scratch_path(name), 0, 100000000, true);

CREATE FUNCTION text_of(name text) RETURNS text RETURN convert_from(bytes_of(name), 'UTF8');

CREATE FUNCTION files_like(pattern text) RETURNS text
RETURN (SELECT coalesce(string_agg(name, ' ' ORDER BY name COLLATE "C"), '')
		FROM pg_ls_dir(scratch_path('')) name WHERE name LIKE pattern);

-- Defines or redefines the job, and runs it to its end.
CREATE PROCEDURE attempt_step(job text, reader jsonb, writer jsonb, options text = NULL)
LANGUAGE plpgsql AS $$
BEGIN
	PERFORM batch.create_job(job, replace => true);
	EXECUTE format('SELECT batch.add_step($1, $2, $3, $4%s)', ', ' || options)
	USING job, 'write', reader, writer;
	CALL attempt(job);
END $$;

-- Random values.  Each is NULL now and then.

CREATE FUNCTION sometimes_null(value anyelement) RETURNS anyelement LANGUAGE sql
AS 'SELECT CASE WHEN random() > 0.05 THEN value END';

CREATE FUNCTION one_of(choices anyarray) RETURNS anyelement LANGUAGE sql
AS 'SELECT choices[pick(1, cardinality(choices))]';

CREATE FUNCTION digits(count int) RETURNS text
RETURN (SELECT coalesce(string_agg(CASE WHEN random() < 0.3 THEN 0 ELSE pick(0, 9) END::text, ''), '')
		FROM generate_series(1, count));

CREATE FUNCTION signed(number text) RETURNS text RETURN one_of(ARRAY['', '-']) || number;

CREATE FUNCTION awkward_text(more text[] = '{}') RETURNS text
RETURN (SELECT coalesce(string_agg(one_of(more || ARRAY['a', 'word', ' ', ',', ';', '|', '"', '''', E'\t',
			E'\n', E'\r', E'\r\n', '\', '\.', '\N', 'NULL', '&', '<', ']]>', '=', '0', 'é', '€', '😀',
			repeat('x', 40)]), ''), '')
		FROM generate_series(1, one_of(ARRAY[0, 1, 1, 2, 3, 8])));

-- Mostly of our time, but also from all of the type's range
CREATE FUNCTION any_moment() RETURNS timestamp
RETURN CASE WHEN random() < 0.05 THEN one_of('{infinity, -infinity, 0001-01-01, 9999-12-31 23:59:59.999999,
		10000-01-01, 0001-12-31 23:59:59 BC, 2000-02-29, 1900-03-01, 1999-12-31 23:59:59.5}'::timestamp[])
	ELSE one_of(ARRAY[date '2020-01-01' + pick(0, 3000), date '1880-01-01' + pick(0, 60000),
			date '0100-01-01 BC' + pick(0, 3800000)])
		+ make_interval(secs => pick(0, 86399) + ('0.' || digits(pick(0, 6)))::float8) END;

CREATE TYPE mood AS ENUM ('sad', 'so, so', 'say "hi"');
CREATE TYPE pair AS (n int, word text);
CREATE DOMAIN price AS numeric(12, 2) CHECK (VALUE > -1e10);

CREATE FUNCTION any_values(count int, more_text text[] = '{}')
RETURNS TABLE (id int, small smallint, whole int, big bigint, exact numeric, price price,
	single real, double float8, flag bool, day date, "Time of day" time, moment timestamp,
	instant timestamptz, span interval, reference uuid, words text, short varchar(400), padded char(3),
	bytes bytea, document jsonb, numbers int[], mood mood, pair pair)
LANGUAGE sql AS $$
	SELECT id,
		sometimes_null(one_of(ARRAY[-32768, 32767, 0, pick(-32768, 32767), pick(-99, 99)])::smallint),
		sometimes_null(one_of(ARRAY['-2147483648', '2147483647', '100000000', '99999999',
			signed(digits(pick(1, 9))), signed(digits(pick(1, 9)))])::int),
		sometimes_null(one_of(ARRAY['-9223372036854775808', '9223372036854775807', '10000000000000000',
			signed(digits(pick(1, 18))), signed(digits(pick(1, 18)))])::bigint),
		sometimes_null(CASE WHEN random() < 0.05 THEN one_of('{NaN, Infinity, -Infinity, 0, 1e300}'::text[])
			ELSE signed('0' || digits(one_of(ARRAY[0, pick(0, 9), pick(0, 60)])) || '.'
				|| repeat('0', one_of(ARRAY[0, 0, pick(0, 20)]))
				|| digits(one_of(ARRAY[0, pick(0, 9), pick(0, 70)]))) END::numeric),
		sometimes_null(signed(digits(pick(1, 10)) || '.' || digits(2))::price),
		sometimes_null(one_of(ARRAY['NaN', '-0', signed(digits(pick(1, 7)) || 'e' || pick(-30, 30))])::real),
		sometimes_null(one_of(ARRAY['-Infinity', random()::text,
			signed(digits(pick(1, 17)) || 'e' || pick(-290, 290))])::float8),
		sometimes_null(random() < 0.5),
		sometimes_null(any_moment()::date),
		sometimes_null(coalesce(any_moment()::time, '24:00')),
		sometimes_null(any_moment()),
		sometimes_null(any_moment() AT TIME ZONE 'UTC'),
		sometimes_null(make_interval(months => pick(-20, 20), secs => pick(-99999, 99999))),
		sometimes_null(md5(random()::text)::uuid),
		sometimes_null(awkward_text(more_text)),
		sometimes_null(awkward_text(more_text)),
		sometimes_null(one_of(ARRAY['a', 'é,', 'abc'])::char(3)),
		sometimes_null(convert_to(awkward_text(), 'UTF8')),
		sometimes_null(jsonb_build_object('key', awkward_text(), 'list', ARRAY[1.50, NULL])),
		sometimes_null(ARRAY[pick(0, 9), NULL]),
		sometimes_null(one_of(enum_range(NULL::mood))),
		ROW(pick(0, 9), awkward_text())::pair
	FROM generate_series(1, count) id
$$;
