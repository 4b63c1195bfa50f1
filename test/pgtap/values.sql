-- How any file reader takes its values: nulls, formats, date orders and decimal marks.
\ir include/loading.sql

SELECT no_plan();
SET TimeZone = 'UTC';

-- The values of a one-column file, separated by " | " on both sides; or the error's SQLSTATE and message.
CREATE FUNCTION column_of(type text, fields text, options text = NULL) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
	result text;
BEGIN
	EXECUTE format($q$
		SELECT string_agg(coalesce(item ->> 'v', 'NULL'), ' | ')
		FROM batch.preview(batch.csv_reader($1, $2, delimiter => ';' %s), 100) item$q$, ', ' || options)
	INTO result
	USING save_bytes('input.csv', convert_to(E'k;v\n1;' || replace(fields, ' | ', E'\n1;') || E'\n', 'UTF8')),
		'v ' || type;
	RETURN result;
EXCEPTION WHEN OTHERS THEN
	RETURN SQLSTATE || ' ' || SQLERRM;
END
$$;

-- An expected error is given by its SQLSTATE.
CREATE FUNCTION gives(type text, fields text, expected text, options text = NULL) RETURNS text
BEGIN ATOMIC
	SELECT is(CASE WHEN found LIKE expected || ' %' AND expected ~ '^(22|42)...$' THEN expected ELSE found END,
		expected, concat_ws(', ', type, left(fields, 60), options))
	FROM column_of(type, fields, options) found;
END;

-- Nulls

SELECT gives(type, fields, expected, options) FROM (VALUES
	('text', 'NA |  | "" | \N', 'NA | NULL |  | \N', NULL),
	('text', 'NA | - | "NA" | na |  | NAN', 'NULL | NULL | NA | na |  | NAN', $$nulls => '{NA, -}'$$),
	('text', 'NA |  | ""', 'NULL | NULL | ', $$nulls => '{NA, ""}'$$),
	('text', 'a | ', 'a | ', $$nulls => '{}'$$),
	('int', '-1 | "NA" |  NA  |  | "" |    | -10', 'NULL | NULL | NULL | NULL | NULL | NULL | -10',
		$$nulls => '{NA, -1}'$$),
	('date', '0000-00-00 | — | 2026-01-31', 'NULL | NULL | 2026-01-31', $$nulls => '{0000-00-00, —}'$$),
	('text', 'NA | -', 'NA | NULL', $$nulls => '{NA}', formats => '{"v": {"nulls": ["-"]}}'$$),
	('numeric', '-9.9 | -9.9 | 1,5', 'NULL | NULL | 1.5', $$nulls => '{-9.9}'$$)
) t (type, fields, expected, options);

SELECT is(batch.preview(batch.csv_reader(save_bytes('input.csv', E'a,b,c\n,,\\227\n'), encoding => 'WIN1252',
		formats => '{"b": {"nulls": []}, "c": {"nulls": ["—"]}}')),
	'{"a": null, "b": "", "c": null}', 'one column''s nulls leave the others alone, in any encoding');

CREATE DOMAIN required AS int NOT NULL;
SELECT alike(column_of('required', 'NA', $$nulls => '{NA}'$$), '23502 %', 'a domain sees such a null');

-- Numbers

SELECT gives(type, fields, expected, options) FROM (VALUES
	('numeric', '1.234 | 5', '1.234 | 5', NULL),
	('numeric', '1,234 | 5', '22R02', NULL),
	('numeric', '1,213', '1213', $$decimal_mark => '.'$$),
	('numeric', '1,213 | 1.213', '1.213 | 1213', $$decimal_mark => ','$$),
	('numeric', '1,213', '1.213', $$decimal_mark => '.', formats => '{"v": {"decimal_mark": ","}}'$$),
	('numeric', '1,234 | 0.5', '1234 | 0.5', NULL),
	('numeric', '1.234 | 1,234 | 0,5', '1234 | 1.234 | 0.5', NULL),
	('numeric', '1,234 | 0,123', '1.234 | 0.123', NULL),
	('numeric', '1,234 | 1234,567', '1.234 | 1234.567', NULL),
	('numeric', '1,234 | 1,234,567 | 12,34,567.5', '1234 | 1234567 | 1234567.5', NULL),
	('numeric', '-1.234.567,89 | 1 234,5 | ,5 | 1,5e3', '-1234567.89 | 1234.5 | 0.5 | 1500', NULL),
	('numeric', E'1\u00A0234,5 | 1\u202F234,5', '1234.5 | 1234.5', NULL),
	('numeric', '1''234.50 | 1’234’567', '1234.50 | 1234567', NULL),
	('numeric', '(1,234.50) | 12.50- | −3', '-1234.50 | -12.50 | -3', NULL),
	('numeric', 'NaN | 1,5', 'NaN | 1.5', NULL),
	('numeric(4, 1)', '1,25', '1.3', NULL),
	('numeric', repeat('9', 200) || ',5', repeat('9', 200) || '.5', $$decimal_mark => ','$$),
	('float8', '1.234,5 | 1,234', '1234.5 | 1.234', NULL),
	('money', '1,50 | 1.000', '$1.50 | $1,000.00', NULL),
	('required', '1.234.567 | 1.000', '1234567 | 1000', NULL),
	('int', '5.0 | 1,000.00', '5 | 1000', NULL),
	('int', '1,000', '22R02', NULL),
	('int', '1.000', '22P02', NULL),
	('int', '1.5', '22P02', NULL),
	('text', '1,5 | 1.234', '1,5 | 1.234', $$decimal_mark => ','$$),
	('numeric', '1.5', '22P02', $$decimal_mark => ','$$),
	('numeric', '1,5', '22P02', $$decimal_mark => '.'$$),
	('numeric', '1,5 | 2.5', '22R02', NULL),
	('numeric', '1', '22023', $$decimal_mark => ';'$$)
) t (type, fields, expected, options);

SELECT gives('numeric', field, '22P02')
FROM unnest(ARRAY['1,23,4', '1,234,56', '1.2.3', '12 34', '1,234 567', '0,123,456', '1234,567,890', '1,',
	',', '-', '(1', '-1-', '(-1)', '1,5x', '1,234.5.6']) field;

-- A tenth of the values that differ must fit only one reading, and nine in ten of those the same.

SELECT is(left(column_of(type, repeat(either || ' | ', eithers) || repeat(one || ' | ', ones) ||
		repeat(other || ' | ', others) || plain), 10), expected,
	format('%s: %s fit both readings, %s one and %s the other', type, eithers, ones, others))
FROM (VALUES (9, 1, 0, true), (10, 1, 0, false), (1, 8, 1, false)) c (eithers, ones, others, decides),
	(VALUES ('date', '03/04/2026', '13/04/2026', '04/13/2026', '01/01/2026', '2026-04-03', '22R02 date'),
		('numeric', '1,234', '1,5', '1.5', '1', '1.234 | 1.', '22R02 numb'))
		v (type, either, one, other, plain, decided, undecided),
	LATERAL (SELECT CASE WHEN decides THEN decided ELSE undecided END) e (expected);
SELECT gives('date', '03/04/2026 | ' || repeat('13/04/2026 | ', 9) || '04/13/2026', '22008');
SELECT gives('numeric', '1,234 | ' || repeat('1,5 | ', 9) || '1.5', '22P02');

-- Dates

SET DateStyle = 'ISO, YMD';
SELECT gives(type, fields, expected, options) FROM (VALUES
	('date', '3/4/2026 | 4/13/2026', '2026-03-04 | 2026-04-13', NULL),
	('date', '03-04-2026 | 13-04-2026', '2026-04-03 | 2026-04-13', NULL),
	('timestamp', '3/4/26 1:30 PM | 4/13/26 0:00', '2026-03-04T13:30:00 | 2026-04-13T00:00:00', NULL),
	('date', '03/04/26 | 13/04/26', '22R02', NULL),
	('date', '4/13/2026 | 03.04.2026 | 3.4.2026', '2026-04-13 | 2026-04-03 | 2026-04-03', NULL),
	('date', '99/12/31 | 03/04/05 | 4 Mar 26', '1999-12-31 | 2003-04-05 | 2026-03-04', NULL),
	('date', '03.04.2026 | 04.13.2026', '22008', NULL),
	('date', '13/04/2026 | 04/13/2026', '22R02', NULL),
	('date', '030426', '22R02', NULL),
	('date', '030426 | 20260403', '2026-04-03 | 2026-04-03', $$date_order => 'DMY'$$),
	('date', '03/04/2026', '2026-03-04', $$date_order => 'DMY', formats => '{"v": {"date_order": "MDY"}}'$$)
) t (type, fields, expected, options);
RESET DateStyle;

-- Formats

SELECT gives(type, fields, expected, format('formats => %L', jsonb_build_object('v', pattern)))
FROM (VALUES
	('date', 'DDMMYYYY', '31012026', '2026-01-31'),
	('date', 'DDMMYYYY', '1012026', '22007'),
	('date', 'YYMMDD', '260131 | 700101', '2026-01-31 | 1970-01-01'),
	('date', 'MM/DD/YYYY', '3/4/2026 |  03/04/2026 ', '2026-03-04 | 2026-03-04'),
	('date', 'MM/DD/YYYY', '2026-03-04', '22007'),
	('date', 'MM/DD/YYYY', '03-04-2026', '22007'),
	('date', 'MM/DD/YYYY', '03/04/26', '22007'),
	('date', 'MM/DD/YYYY', '03/04/2026 x', '22007'),
	('date', 'MM/DD/YYYY', '03/04', '22007'),
	('date', 'MM/DD/YYYY', '02/29/2026', '22007'),
	('date', 'Mon YYYY', 'MAR 2026', '2026-03-01'),
	('date', 'Mon YYYY', 'Mar2026', '22007'),
	('date', 'YYYYDDD', '2024366', '2024-12-31'),
	('date', 'YYYYDDD', '2026366', '22007'),
	('date', 'IYYY-"W"IW', '2025-W53', '22007'),
	('date', 'Dy DD Mon YYYY', 'Mon 31 Jan 2026', '22007'),
	('timestamp', 'YYYY-MM-DD-HH24.MI.SS.US', '2026-01-31-23.05.09.5', '2026-01-31T23:05:09.5'),
	('timestamp', 'YYYYMMDD HH24:MI', '20260131 24:00', '22007'),
	('timestamptz', 'DD/Mon/YYYY:HH24:MI:SS TZHTZM', '31/Jan/2026:10:00:00 -0030',
		'2026-01-31T10:30:00+00:00'),
	('timestamptz', 'YYYYMMDD HH24 TZ', '20260131 10 EST | 20260131 10 +01:00',
		'2026-01-31T15:00:00+00:00 | 2026-01-31T09:00:00+00:00'),
	('time', 'HH24MI', '0930', '09:30:00'),
	('time', 'HH12:MI AM', '12:30 am | 12:30 PM', '00:30:00 | 12:30:00'),
	('time', 'HH12:MI AM', '13:30 PM', '22007'),

	('numeric', '9,999.99', '1,234.5 | -12 | .5', '1234.5 | -12 | 0.5'),
	('numeric', '9,999.99', '12,345.00', '22P02'),
	('numeric', '9,999.99', '1.234', '22P02'),
	('numeric', '9,999.99', '1,23', '22P02'),
	('numeric', '9999', '12x4', '22P02'),
	('numeric', '0000', '123', '22P02'),
	('numeric', 'L9G999D99', '$1,234.50 | -€5 | £-5 | 7', '1234.50 | -5 | -5 | 7'),
	('numeric', '999D99MI', '12.50- | 12.50', '-12.50 | 12.50'),
	('numeric', '999D99MI', '-12.50', '22P02'),
	('numeric', '999D99PR', '<12.50> | 1', '-12.50 | 1'),
	('numeric', '99.9%', '12.5% | 3 %', '12.5 | 3'),
	('numeric', '999 "kg"', '12 kg', '12'),
	('numeric', '999V99', '12345 | 5', '123.45 | 0.05'),
	('float8', '9.99EEEE', '1.5e+03', '1500'),

	('numeric', 'S9(3)V99', '1234{ | 1234E | 1234I | 1234} | 1234N | 1234R | 1234u | 12345',
		'123.40 | 123.45 | 123.49 | -123.40 | -123.45 | -123.49 | -123.45 | 123.45'),
	('numeric', 'S9(3)V99', '-00012 | 00012- | +00012', '-0.12 | -0.12 | 0.12'),
	('numeric', 'S9(3)V99', '123N', '22P02'),
	('numeric', 'S9(3)V99', '12345N', '22P02'),
	('numeric', 'S9(3)V99', '-1234N', '22P02'),
	('numeric', 'S9(3)V99', '123.45', '22P02'),
	('numeric', '9(3)V9(2)', '1234N', '22P02'),
	('numeric', '9(3)V9(2)', '-12345', '22P02'),
	('numeric', 'SV9(3)', '12L', '-0.123'),
	('numeric', 'S999V99', '1234N', '-123.45'),
	('numeric', '-Z(4)9.99', '-   12.50 | 3.00', '-12.50 | 3.00'),
	('int', 'S9(4)', '001K', '-12'),
	('int', '9(2)V99', '1200', '12'),
	('int', '9(2)V99', '1250', '22P02'),
	('required', '9(4)', '0012', '12'),

	('text', '999', '1', '22023'),
	('date', '999', '1', '22023'),
	('date', 'MMDD', '1', '22023'),
	('date', 'YYYY-DD', '1', '22023'),
	('date', 'YYYY-Q', '1', '22023'),
	('timestamp', 'YYYY-MM-DD HH24:MM', '1', '22023'),
	('timestamp', 'YYYY-MM-DD HH:MI', '1', '22023'),
	('numeric', 'YYYY', '1', '22023'),
	('numeric', '9(999)', '1', '22023'),
	('numeric', '9(3', '1', '22023'),
	('numeric', '9.999,99', '1', '22023')
) t (type, pattern, fields, expected);

SELECT gives('numeric', '1.234,50', '1234.50', $$decimal_mark => ',', formats => '{"v": "9G999D99"}'$$);
SELECT gives('int', '1', '42703', $$formats => '{"w": "9"}'$$);
SELECT gives('int', '1', '22023', $$formats => '{"v": {"null": []}}'$$);
SELECT throws_ok($$SELECT batch.add_step(new_job(), 'load',
		batch.csv_reader('/a', 'v date', formats => '{"v": "DD"}'), batch.sql_writer('SELECT'))$$,
	'22023', 'invalid format "DD" for type date', 'a format is checked when its step is defined');

-- Whatever to_char() writes is read as core reads it.

CREATE TABLE samples AS
SELECT timestamptz '1971-01-01' + random() * interval '90 years' AS at,
	round((random() - 0.5)::numeric * 10.0 ^ pick(0, 6), 2) AS amount
FROM generate_series(1, 100);

SELECT is(column_of('timestamptz', string_agg(to_char(at, pattern), ' | '),
		format('formats => %L', jsonb_build_object('v', pattern))),
	string_agg(to_jsonb(to_timestamp(to_char(at, pattern), pattern)) #>> '{}', ' | '), seeded(pattern))
FROM samples, unnest(ARRAY['YYYYMMDDHH24MISSMS', 'Day, Month DDth YYYY', 'FMDay FMDD FMMonth YY',
	'IYYY-IW-ID SSSS', 'J', 'YYYY.DDD HH12:MI:SS.FF2 P.M.', 'YYYY-MM-DD"T"HH24:MI:SS.USTZH:TZM']) pattern
GROUP BY pattern;

SELECT is(column_of('numeric(9, 2)', string_agg(to_char(amount, pattern), ' | '),
		format('formats => %L', jsonb_build_object('v', pattern))),
	string_agg(amount::numeric(9, 2)::text, ' | '), seeded(pattern))
FROM samples, unnest(ARRAY['999,999.99', 'FM999G990D99', 'S000000.00', '999999.99S', 'MI999999.99',
	'999G999D99PR', 'SG999999V99', '$999,999.99']) pattern
GROUP BY pattern;

-- The other formats share all this.

SELECT is(batch.preview(batch.fixed_reader(save_bytes('input.txt', E'0123J31012026N/A 1,5\n'),
		'{1-5, 6-13, 14-16, 17-20}', 'a numeric, b date, c text, d numeric', nulls => '{N/A}',
		formats => '{"a": "S9(3)V99", "b": "DDMMYYYY"}')),
	'{"a": -12.31, "b": "2026-01-31", "c": null, "d": 1.5}', 'fixed width');
SELECT results_eq(format($$SELECT item ->> 'a' FROM batch.preview(batch.json_reader(%L, 'a numeric')) item$$,
		save_bytes('input.jsonl', E'{"a": "1.234"}\n{"a": "0,5"}\n{"a": 1.234}\n{"a": 2.5}\n')),
	ARRAY['1234', '0.5', '1.234', '2.5'], 'a JSON number has a point, whatever its column''s strings have');
SELECT throws_ok(format($$SELECT batch.preview(batch.copy_reader(%L, 'a numeric'))$$,
	save_bytes('input.txt', E'1,234.50\n')), '22P02', NULL, 'COPY''s formats have no leniency');

-- Each file has its own evidence, which holds for as long as the file is read.

CREATE TABLE sale (day date, amount numeric, n int CONSTRAINT small CHECK (n < 3));
CREATE VIEW sales AS SELECT string_agg(concat_ws(' ', day, amount), ', ' ORDER BY ctid) FROM sale;

SELECT save_bytes('sale_de.csv', E'day;amount;n\n03/04/2026;1.234;1\n13/04/2026;0,5;1\n'),
	save_bytes('sale_us.csv', E'day;amount;n\n03/04/2026;1.234;1\n04/13/2026;0.5;1\n') \gset
CALL batch.load('sale', scratch_path('sale_*.csv'));
SELECT is((TABLE sales), '2026-04-03 1234, 2026-04-13 0.5, 2026-03-04 1.234, 2026-04-13 0.5',
	'two files in one step are each read in their own way');

TRUNCATE sale;
SELECT new_job() AS job,
	save_bytes('fixed.csv', E'day;amount;n\n03/04/2026;1.234;1\n13/04/2026;0,5;9\n') AS path \gset
SELECT batch.add_step(:'job', 'load', batch.csv_reader(:'path'), batch.table_writer('sale')) \gset
CALL run_to_end(:'job', NULL) \gset
SELECT save_bytes('fixed.csv', E'day;amount;n\n03/04/2026;1.234;1\n05/04/2026;2.345;2\n') \gset
CALL run_to_end(:'job', NULL) \gset
SELECT is((TABLE sales), '2026-04-03 1234, 2026-04-05 2345',
	'a restart reads as before, though the correction took the evidence away');

TRUNCATE sale;
SELECT new_job() AS job,
	save_bytes('fixed.csv', E'day;amount;n\n01/01/2026;1.234;1\n03/04/2026;2;2\n') AS path \gset
SELECT batch.add_step(:'job', 'load', batch.csv_reader(:'path'), batch.table_writer('sale')) \gset
CALL run_to_end(:'job', NULL) \gset
SELECT save_bytes('fixed.csv', E'day;amount;n\n01/01/2026;1.234;1\n03/04/2026;2;2\n13/04/2026;0,5;2\n') \gset
CALL run_to_end(:'job', NULL) \gset
SELECT is((TABLE sales) || ' ' || (SELECT sqlstate FROM batch.history ORDER BY job_execution_id DESC LIMIT 1),
	 '2026-01-01 1.234, 2026-04-03 2 22R02',
	'new evidence counts for dates, but not against numbers that were written');

SELECT is(column_of('date', repeat('03/04/2026 | ', 81000) || repeat('13/04/2026 | ', 81000)),
	'22R02 date "03/04/2026" is ambiguous', 'evidence past the first megabyte does not count');

-- A small table, saved in each way that people and their programs save one

CREATE TABLE product (id int, name text, price numeric(9, 2), day date);
INSERT INTO product VALUES (1, 'Café, "A"', 1234.5, '2026-01-31'), (2, 'b', -0.25, '2026-04-03'),
	(3, NULL, NULL, NULL);

SELECT results_eq(format($$SELECT (jsonb_populate_record(NULL::product, item)).*
		FROM batch.preview(batch.csv_reader(%L, 'LIKE product' %s)) item$$,
		save_bytes('saved.csv', convert_to(content, encoding)), ', ' || options),
	'TABLE product', 'as saved by ' || saver)
FROM (VALUES
	('Excel in the US', 'UTF8', NULL,
		E'\uFEFFID,Name,Price,Day\r\n1,"Café, ""A""","1,234.50",1/31/2026\r\n2,b,(0.25),4/3/2026\r\n3,,,\r\n,,,\r\n'),
	('Excel in Germany', 'WIN1252', $$encoding => 'WIN1252'$$,
		E'sep=;\r\nID;Name;Price;Day\r\n1;"Café, ""A""";1.234,50;31.01.2026\r\n2;b;-0,25;03.04.2026\r\n3;;;\r\n'),
	('Excel in France', 'WIN1252', $$encoding => 'WIN1252'$$,
		E'ID;Name;Price;Day\r\n1;"Café, ""A""";1\u00A0234,50;31/01/2026\r\n2;b;-0,25;03/04/2026\r\n3;;;\r\n'),
	('an old Mac', 'UTF8', NULL,
		E'id\tname\tprice\tday\r1\t"Café, ""A"""\t1234.5\t31-Jan-26\r2\tb\t-.25\t3-Apr-26\r3\t\t\t'),
	('pandas', 'UTF8', NULL,
		E',id,name,price,day\n0,1.0,"Café, ""A""",1234.5,2026-01-31 00:00:00\n1,2.0,b,-0.25,2026-04-03 00:00:00\n2,3.0,,,\n'),
	('R', 'UTF8', $$nulls => '{NA}'$$,
		E'"","id","name","price","day"\n"1",1,"Café, ""A""",1234.5,2026-01-31\n"2",2,"b",-0.25,2026-04-03\n"3",3,NA,NA,NA\n'),
	('PowerShell', 'UTF8', NULL,
		E'#TYPE Product\r\n"id","name","price","day"\r\n"1","Café, ""A""","1234.5","January 31, 2026"\r\n"2","b","-0.25","April 3, 2026"\r\n"3",,"",""\r\n'),
	('MySQL', 'UTF8', $$header => false, escape => '\'$$,
		E'1,"Café, \\"A\\"",1234.50,"2026-01-31"\n2,"b",-0.25,"2026-04-03"\n3,\\N,\\N,\\N\n'),
	('a report generator', 'UTF8', 'trim_spaces => true, skip_last_lines => 1',
		E'Products\n\n Day        | Id | Name      |     Price |\n 2026/01/31 |  1 | Café, "A" | 1,234.50  |\n 2026/04/03 |  2 | b         |     0.25- |\n            |  3 |           |           |\n(3 rows)\n'),
	('hand', 'UTF8', 'pad_short_rows => true',
		E'id, name, price, day\n\n1, "Café, ""A""", 1234.5, 31 Jan 2026\n2, b, -0.25, 3 April 2026\n3\n')
) t (saver, encoding, options, content);

SELECT * FROM finish();
