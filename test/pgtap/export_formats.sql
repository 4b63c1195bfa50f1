-- What the file writers make of values: against COPY and row_to_json, which call the output functions.
\ir include/loading.sql
\ir include/jobs.sql
\ir include/exporting.sql
SELECT no_plan();
SET jit = off;

CREATE TABLE sample AS SELECT * FROM any_values(1500, ARRAY[E'\b', E'\f', E'\x0b', E'\x01', E'\x7f']);
UPDATE sample SET words = repeat('compressed, in line ', 500) WHERE id = 7;
UPDATE sample SET words = digits(20000), exact = digits(9000)::numeric WHERE id = 8;
ALTER TABLE sample ADD PRIMARY KEY (id), ALTER padded TYPE char(3);

CREATE FUNCTION lines_of(name text) RETURNS text[]
RETURN string_to_array(encode(bytes_of(name), 'escape'), E'\n');

CREATE PROCEDURE write_query(query text, writer jsonb) LANGUAGE plpgsql AS $$
BEGIN
	CALL attempt_step(new_job(), batch.query_reader(query, key => '{id}'),
		writer || jsonb_build_object('path', scratch_path('ours'), 'if_exists', 'replace'),
		format('settings => %L', ARRAY['extra_float_digits=' || current_setting('extra_float_digits')]));
END $$;

CREATE PROCEDURE like_copy(writer jsonb, options text, query text = 'TABLE sample',
	INOUT verdict text = NULL) LANGUAGE plpgsql AS $$
BEGIN
	PERFORM put('ours', 'stale');
	CALL write_query(query, writer);
	EXECUTE format('COPY (SELECT * FROM (%s) q ORDER BY id) TO %L (%s)', query, scratch_path('theirs'),
		options);
	verdict := is(first_difference(lines_of('ours'), lines_of('theirs')), NULL,
		seeded(format('as COPY (%s) of %s, in %s, %s', options, query, current_setting('TimeZone'),
			current_setting('DateStyle'))));
END $$;

CREATE PROCEDURE like_row_to_json(query text, INOUT verdict text = NULL) LANGUAGE plpgsql AS $$
DECLARE
	want text[];
BEGIN
	CALL write_query(query, batch.json_writer('/'));
	EXECUTE format('SELECT array_agg(row_to_json(q)::text ORDER BY id) FROM (%s) q', query) INTO want;
	verdict := is(first_difference(string_to_array(text_of('ours'), E'\n'), want || ''::text), NULL,
		seeded(format('as row_to_json of %s, in %s', query, current_setting('TimeZone'))));
END $$;

-- Dialects

CALL like_copy(batch.csv_writer('/'), 'FORMAT csv, HEADER');
CALL like_copy(batch.csv_writer('/', header => false, delimiter => ';', quote => '''', escape => '\',
	null_text => 'NULL'), $$FORMAT csv, DELIMITER ';', QUOTE '''', ESCAPE '\', NULL 'NULL'$$);
CALL like_copy(batch.csv_writer('/', delimiter => '\t'), $$FORMAT csv, HEADER, DELIMITER E'\t'$$);
CALL like_copy(batch.csv_writer('/', delimiter => ' '), $$FORMAT csv, HEADER, DELIMITER ' '$$);
CALL like_copy(batch.csv_writer('/', quote => '-'), $$FORMAT csv, HEADER, QUOTE '-'$$);
CALL like_copy(batch.csv_writer('/', null_text => '0'), $$FORMAT csv, HEADER, NULL '0'$$);
CALL like_copy(batch.csv_writer('/'), 'FORMAT csv, HEADER', $$SELECT unnest(ARRAY['\.', '', 'a']) id$$);
CALL like_copy(batch.csv_writer('/', encoding => 'SJIS', escape => '\'),
	$$FORMAT csv, HEADER, ENCODING 'SJIS', ESCAPE '\'$$, $$SELECT 1 id, '表,\' "ソ"$$);
CALL like_copy(batch.copy_writer('/'), 'FORMAT text');
CALL like_copy(batch.copy_writer('/', header => true, encoding => 'SJIS'), $$HEADER, ENCODING 'SJIS'$$,
	$$SELECT 1 id, '¥100 表' "¥"$$);
CALL like_copy(batch.csv_writer('/', encoding => 'SHIFT_JIS_2004', delimiter => '~', escape => '\'),
	$$FORMAT csv, HEADER, ENCODING 'SHIFT_JIS_2004', DELIMITER '~', ESCAPE '\'$$, $$SELECT 1 id, '‾¥' t$$);
CALL like_copy(batch.copy_writer('/', header => true, delimiter => ':', null_text => ''),
	$$HEADER, DELIMITER ':', NULL ''$$);
CALL like_copy(batch.copy_writer('/', encoding => 'LATIN1'), $$ENCODING 'LATIN1'$$,
	'SELECT id, padded FROM sample');
CALL like_copy(batch.copy_writer('/', 'csv'), 'FORMAT csv');
CALL like_copy(batch.copy_writer('/', 'binary'), 'FORMAT binary');
CALL like_row_to_json('TABLE sample');

-- Arrays and jsonb

CREATE FUNCTION any_json(depth int) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
	RETURN CASE CASE WHEN depth > 2 THEN pick(2, 5) ELSE pick(0, 2 * depth + 2) END
		WHEN 0 THEN to_jsonb(ARRAY(SELECT any_json(depth + 1) FROM generate_series(1, pick(0, 5))))
		WHEN 1 THEN (SELECT coalesce(jsonb_object_agg(awkward_text() || n, any_json(depth + 1)), '{}')
			FROM generate_series(1, one_of(ARRAY[0, 1, 3, 40 / (depth + 1) / (depth + 1)])) n)
		WHEN 2 THEN to_jsonb(awkward_text(ARRAY[E'\x01', E'\x1f', E'\x7f']))
		WHEN 3 THEN signed(pick(0, 99999) || '.0' || digits(pick(0, 70)))::jsonb
		ELSE one_of('{true, false, "null", 0, 1e90}'::jsonb[]) END;
END $$;

CREATE TABLE documents AS SELECT id, any_json(0) document FROM generate_series(1, 200) id
UNION ALL SELECT 0, to_jsonb(ARRAY(SELECT generate_series(1, 9000)));
CALL like_copy(batch.csv_writer('/'), 'FORMAT csv, HEADER', 'TABLE documents');
CALL like_row_to_json('TABLE documents');

SELECT format('CREATE TABLE arrays AS SELECT id / 4 id, %s FROM sample WHERE id < 600 GROUP BY 1',
	string_agg(format('array_agg(%1$I) FILTER (WHERE %1$I IS NOT NULL OR id < 99) AS %1$I', attname), ', '))
FROM pg_attribute WHERE attrelid = 'sample'::regclass AND attnum > 1 AND attname <> 'numbers' \gexec
INSERT INTO arrays (id, whole, words)
VALUES (-1, '{}', '{"", "nUll", nul, "{", "}"}'), (-2, '[0:1]={1,2}', '{{a},{b}}');
CALL like_copy(batch.copy_writer('/'), 'FORMAT text', 'TABLE arrays');

-- Settings

CREATE TABLE moments (id serial PRIMARY KEY, instant timestamptz);
INSERT INTO moments (instant) SELECT instant FROM sample;
INSERT INTO moments (instant)
SELECT start + step * interval '15 min' - early
FROM unnest('{2026-03-28Z, 2026-10-03Z, 2011-12-29Z, 2010-08-09Z, 2010-09-09Z, 2010-09-30Z,
		2400-03-25Z}'::timestamptz[]) start,
	generate_series(0, 200) step, unnest('{0, 1 microsecond}'::interval[]) early;

SELECT format('SET TimeZone = %L', zone),
	$$CALL like_copy(batch.csv_writer('/'), 'FORMAT csv, HEADER', 'TABLE moments')$$,
	$$CALL like_row_to_json('TABLE moments')$$
FROM unnest('{Europe/Berlin, America/St_Johns, Australia/Lord_Howe, Pacific/Apia, Africa/Cairo,
	Asia/Kathmandu, XYZ-100}'::text[]) zone \gexec
RESET TimeZone;

SET DateStyle = 'German';
SET extra_float_digits = 0;
CALL like_copy(batch.csv_writer('/'), 'FORMAT csv, HEADER');
CALL like_copy(batch.copy_writer('/'), 'FORMAT text', 'TABLE arrays');
CALL like_row_to_json('TABLE sample');
RESET DateStyle;
RESET extra_float_digits;

CALL like_copy(batch.csv_writer('/'), 'FORMAT csv, HEADER',
	$$SELECT date '1896-01-01' + n id FROM generate_series(0, 75000, 1) n WHERE n % 36524 < 3300$$);

-- Where there is no authority

CREATE PROCEDURE gives(query text, writer jsonb, want text, label text, INOUT verdict text = NULL)
LANGUAGE plpgsql AS $$
DECLARE
	job text := new_job();
BEGIN
	CALL attempt_step(job, batch.query_reader(query),
		writer || jsonb_build_object('path', scratch_path(job || (writer ->> 'path'))));
	verdict := is(coalesce(text_of(job || (writer ->> 'path')),
		(latest(job)).sqlstate || ' ' || (latest(job)).message), want, label);
END $$;

CALL gives($$SELECT 1 a, 'b c' b$$, batch.csv_writer('.TSV', line_end => E'\r\n'),
	E'a\tb\r\n1\tb c\r\n', 'tabs by the ending, and a line end');
CALL gives($$SELECT -1.5 n, '-1 day'::interval i, t "=t"
	FROM unnest(ARRAY['=1+1', ' @x', '+4,9', 'a;=b', E'\t-', 'a-b']) t$$,
	batch.csv_writer('', spreadsheet => true),
	U&'\FEFF' || $$n,i,'=t
-1.5,'-1 days,'=1+1
-1.5,'-1 days,' @x
-1.5,'-1 days,"'+4,9"
-1.5,'-1 days,"a;=b"
-1.5,'-1 days,"'	-"
-1.5,'-1 days,a-b
$$, 'for a spreadsheet, no text is a formula, and numbers stay numbers');
CALL gives($$SELECT '€' sign$$, batch.csv_writer('', encoding => 'LATIN1'),
	'22P05 character with byte sequence 0xe2 0x82 0xac in encoding "UTF8" has no equivalent in encoding "LATIN1"',
	'a character that the encoding lacks');

CALL gives($$SELECT E'{"a":\r\n 1}'::json j, ARRAY[E'[\n]'::json] list$$, batch.json_writer('.jsonl'),
	E'{"j":{"a":   1},"list":[[ ]]}\n', 'a json value stays on its line');
CALL gives('SELECT generate_series(1, 2) n', batch.json_writer('.json'),
	E'[\n{"n":1},\n{"n":2}\n]\n', 'a .json file is an array');
CALL gives('SELECT 1 n', batch.json_writer('.json', lines => true), E'{"n":1}\n', 'unless it says lines');
CALL gives($$SELECT '[1]'::jsonb _item$$, batch.json_writer(''), E'[1]\n', '_item is the whole item');

\set declaration '<?xml version="1.0" encoding="UTF-8"?>\n'
CALL gives($$SELECT E'a<&>\r' "a b", NULL::int gone, '' empty, true yes, timestamp '2026-01-02 03:04' at,
		'<?xml version="1.0" standalone="yes"?><b/>'::xml x$$,
	batch.xml_writer('', element => 'a>', root => 'all'),
	:'declaration' || E'<all>\n<a_x003E_><a_x0020_b>a&lt;&amp;&gt;&#x0d;</a_x0020_b><empty></empty>'
		|| E'<yes>true</yes><at>2026-01-02T03:04:00</at><x><b/></x></a_x003E_>\n</all>\n',
	'XML escapes names and values');
CALL gives($$SELECT '<b/>'::xml _item$$, batch.xml_writer(''),
	:'declaration' || E'<rows>\n<b/>\n</rows>\n', '_item is the whole element');
CALL gives($$SELECT E'\x01' t$$, batch.xml_writer(''),
	'22021 column "t" has the character U+0001, which XML cannot hold', 'a control character');
CALL gives($$SELECT U&'\FFFF' t$$, batch.xml_writer(''),
	'22021 column "t" has the character U+FFFF, which XML cannot hold', 'a noncharacter');
CALL gives($$SELECT xmlparse(DOCUMENT '<!-- a --><!DOCTYPE a><a/>') x$$, batch.xml_writer(''),
	'2200N column "x" has a DOCTYPE, which cannot stand within an element', 'a DOCTYPE');
CALL gives($$SELECT xmlroot('<a/>', VERSION '?><!--') x$$, batch.xml_writer(''),
	'2200N column "x" is not well-formed XML', 'markup that does not end');

CALL gives($$SELECT * FROM (VALUES (12, 'é€', 'y'::char(9)), (NULL, 'abcd', NULL)) v$$,
	batch.fixed_writer('', '{7-9,1-4,10}'), E'é€     12y\nabcd      \n',
	'fixed fields are padded by characters, in any order');
CALL gives($$SELECT generate_series(1, 2), 'x'$$, batch.fixed_writer('', '{1-2,3}', record_length => 4),
	' 1x  2x ', 'records of a given length have no line ends');
CALL gives($$SELECT E'\nb' t$$, batch.fixed_writer('', '{1-3}', record_length => 3),
	'22000 value of column "t" has a line end, which would split its record',
	'not even within, where a reader would take one for the end');
CALL gives('SELECT 1000 n', batch.fixed_writer('', '{1-3}'),
	'22001 value of column "n" is too long for its position', 'nothing is cut off');
CALL gives($$SELECT E'a\nb' t$$, batch.fixed_writer('', '{1-3}'),
	'22000 value of column "t" has a line end, which would split its record', 'nor is a record split');

-- No rows
CALL gives('SELECT 1 n WHERE false', batch.csv_writer(''), E'n\n', 'no rows: a header');
CALL gives('SELECT 1 n WHERE false', batch.json_writer(''), '', 'no rows: no lines');
CALL gives('SELECT 1 n WHERE false', batch.json_writer('.json'), E'[\n]\n', 'no rows: an empty array');
CALL gives('SELECT 1 n WHERE false', batch.xml_writer(''), :'declaration' || E'<rows>\n</rows>\n',
	'no rows: an empty root');

SELECT * FROM finish();
