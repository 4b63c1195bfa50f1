-- For tests of a file reader.  A file is a bytea literal, so \\377 is a byte and \\\\ a backslash.
\ir loading.sql

-- The reader is a call with $1 for the path.  The result is the rows, then "!" and each skipped
-- line, then any error.
CREATE PROCEDURE read_into_t(reader text, content bytea, columns text, step text,
	INOUT result text)
LANGUAGE plpgsql AS $$
DECLARE
	job text := new_job();
	outcome batch.history;
BEGIN
	EXECUTE format('DROP TABLE IF EXISTS t; CREATE TABLE t (%s)', columns);
	EXECUTE format('SELECT batch.add_step($2, ''load'', batch.%s, batch.table_writer(''t''), %s)',
		reader, step) USING save_bytes('input', content), job;
	CALL run_to_end(job, outcome);
	result := concat_ws(' ',
		(SELECT string_agg(r::text, ' ' ORDER BY ctid) FROM t r),
		(SELECT string_agg('!' || line, ' ' ORDER BY id) FROM batch.skipped_item
			WHERE job_execution_id = outcome.job_execution_id AND NOT fatal),
		'ERROR: ' || outcome.message, 'DETAIL: ' || outcome.detail, 'HINT: ' || outcome.hint,
		'CONTEXT: ' || outcome.context);
END
$$;

-- Chunks of two make the reader go on from between records.
CREATE PROCEDURE reads(label text, reader text, content bytea, expected text,
	columns text = 'id int, name text', INOUT tap text = NULL)
LANGUAGE plpgsql AS $$
BEGIN
	CALL read_into_t(reader, content, columns, 'skip_limit => 100, chunk_size => 2', tap);
	tap := is(tap, expected, label);
END
$$;

-- The step must fail with an error that matches the LIKE pattern.
CREATE PROCEDURE refuses(label text, reader text, content bytea, error text,
	columns text = 'id int, name text', step text = 'skip_limit => 100', INOUT tap text = NULL)
LANGUAGE plpgsql AS $$
BEGIN
	CALL read_into_t(reader, content, columns, step, tap);
	tap := alike(substring(tap FROM 'ERROR: (.*)'), error || '%', label);
END
$$;

CREATE FUNCTION rejects_reader(reader text, error text) RETURNS text LANGUAGE sql
RETURN throws_like(
	format('SELECT batch.add_step(new_job(), ''load'', batch.%s, batch.table_writer(''t''))', reader),
	error, reader);

CREATE FUNCTION utf8(content text) RETURNS bytea LANGUAGE sql RETURN convert_to(content, 'UTF8');

CREATE VIEW last_skipped AS
SELECT * FROM batch.skipped_item WHERE job_execution_id = batch.last_execution() ORDER BY id;

-- Rows of the common types, with NULLs, and text that is full of every format's markup
CREATE PROCEDURE create_sample(count int) LANGUAGE plpgsql AS $$
DECLARE
	pieces text[] := ARRAY['a', ' ', E'\t', E'\n', E'\r\n', '\', '\N', '\.', '"', '''', ',', '{', ']',
		'<', '&', ']]>', 'é', '😀', 'NULL', repeat('x', 70)];
BEGIN
	CREATE TABLE sample (id int, amount numeric, ratio float8, day date, seen timestamptz, key uuid,
		flag boolean, note text, tags text[], grid int[], doc jsonb);
	INSERT INTO sample
	SELECT n, round((random() * 1e6 - 5e5)::numeric, pick(0, 4)), random() * 10 ^ pick(-20, 20),
		date '2000-01-01' + pick(0, 9999), to_timestamp(random() * 2e9), md5(n::text)::uuid,
		nullif(pick(0, 2), 2)::boolean, CASE WHEN n % 7 > 0 THEN note END, ARRAY[note, NULL, ''],
		CASE WHEN n % 2 = 0 THEN ARRAY[[n, 1], [2, NULL]] ELSE '{}' END,
		CASE WHEN n % 3 = 0 THEN to_jsonb(note) ELSE jsonb_build_object(note, ARRAY[n]) END
	FROM generate_series(1, count) n,
		LATERAL (SELECT coalesce(string_agg(pieces[pick(1, 20)], ''), '')
			FROM generate_series(1, pick(0, 8) + 0 * n)) words (note);
END
$$;

-- The file is larger than the input's buffer, so records lie across its end.
CREATE PROCEDURE reads_sample(label text, reader text, content bytea, INOUT tap text = NULL)
LANGUAGE plpgsql AS $$
BEGIN
	CALL read_into_t(reader, content, 'LIKE sample', 'chunk_size => 701', tap);
	tap := is(coalesce(substring(tap FROM 'ERROR: .*'), first_difference(
		ARRAY(SELECT r::text FROM t r ORDER BY id), ARRAY(SELECT r::text FROM sample r ORDER BY id))),
		NULL, seeded(label));
END
$$;
