-- batch.preview shows a reader's first items, and changes nothing.
\ir include/loading.sql

SELECT no_plan();

CREATE FUNCTION shown(reader jsonb, "rows" int = NULL, parameters jsonb = NULL) RETURNS text
RETURN (SELECT string_agg(item::text, ' ') FROM batch.preview(reader, "rows", parameters) item);

-- Files

SELECT save_bytes('p_20270103.csv', E'N\n1\n2\n'), save_bytes('p_20270104.csv', ''),
	save_bytes('p_20270105.csv', E'N\n3\nx\n') \gset

SELECT is(shown(batch.csv_reader(scratch_path('p_20270103.csv'))), '{"n": "1"} {"n": "2"}',
	'with no columns, the header''s as text');
SELECT is(shown(batch.csv_reader(scratch_path('p_*.csv'), 'n int, _line int'), 3),
	'{"n": 1, "_line": 2} {"n": 2, "_line": 3} {"n": 3, "_line": 2}',
	'goes on into later files, and no further than asked');
SELECT is(shown(batch.csv_reader(scratch_path('p_*.csv')), 0), NULL, 'no rows');
SELECT throws_ok($$SELECT shown(batch.csv_reader(scratch_path('p_*.csv'), 'n int'))$$, '22P02', NULL,
	'a bad record is the error that a step would get');
SELECT is(shown(batch.csv_reader(scratch_path('p_{day:YYYYMMDD}.csv')), 1, '{"day": "2027-01-05"}'),
	'{"n": "3"}', 'a parameter in a path');
SELECT throws_ok($$SELECT shown(batch.csv_reader('/in/{day}.csv'))$$, '42P02', NULL, 'a missing parameter');
SELECT throws_ok($$SELECT shown(batch.csv_reader(scratch_path('none.csv')))$$, '58P01', NULL, 'a missing file');
SELECT throws_ok('SELECT shown(NULL)', '22004', NULL, 'no reader');
SELECT throws_ok($$SELECT shown(batch.query_reader('SELECT 1'), -1)$$, '22023', NULL, 'negative rows');
SELECT is_empty('TABLE batch_catalog.loaded_file', 'no file is remembered');

CREATE TABLE loaded (n int);
CALL batch.load('loaded', scratch_path('p_20270103.csv'));
SELECT is(shown(batch.csv_reader(scratch_path('p_20270103.csv'), only_new => true), 1), '{"n": "1"}',
	'a file that was loaded is shown too');

-- Rows

CREATE TABLE entry (id int PRIMARY KEY, item text, day date);
INSERT INTO entry SELECT id, 'e' || id % 2, date '2027-01-01' + id FROM generate_series(20, 1, -1) id;

SELECT is((SELECT count(*) FROM batch.preview(batch.table_reader('entry'))), 10::bigint, 'ten rows by default');
SELECT is(shown(batch.table_reader('entry'), 1), '{"id": 1, "day": "2027-01-02", "item": "e1"}',
	'a table, in the order of its key');
SELECT is(shown(batch.table_reader('entry', columns => 'id',
		filter => 'day > params.day AND id <> params.id AND item = ANY (params.items) -- ends'),
		2, '{"day": "2027-01-05", "id": 6, "items": ["e0"]}'),
	'{"id": 8} {"id": 10}', 'parameters have the types of their values');
SELECT is(shown(batch.table_reader('entry', columns => 'id, item', group_by => '{item}'), 2),
	'{"id": 2, "item": "e0"} {"id": 4, "item": "e0"}', 'groups');
SELECT is(shown(batch.query_reader('SELECT generate_series(1, 10000000000) AS n; -- endless'), 2),
	'{"n": 1} {"n": 2}', 'a query is run only as far as needed');
SELECT is(shown(batch.query_reader('SELECT id FROM entry', key => '{id}'), 1), '{"id": 1}', 'a query with a key');
SELECT throws_ok($$SELECT shown(batch.query_reader('WITH d AS (DELETE FROM entry RETURNING id) TABLE d'))$$,
	'0A000', NULL, 'a query that writes is refused');
SELECT is(shown(batch.queue_reader('entry', filter => 'id < 9', order_by => 'id DESC'), 1),
	'{"id": 8, "day": "2027-01-09", "item": "e0"}', 'a queue');
SELECT is(count(*), 20::bigint, 'which keeps its rows') FROM entry;

BEGIN READ ONLY;
SELECT concat_ws(' ', shown(batch.csv_reader(scratch_path('p_20270103.csv'))),
	shown(batch.table_reader('loaded'), 1)) AS read_only \gset
COMMIT;
SELECT is(:'read_only'::text, '{"n": "1"} {"n": "2"} {"n": 1}', 'in a read-only transaction');

CREATE ROLE previewer;
GRANT USAGE ON SCHEMA batch TO previewer;
SET ROLE previewer;
SELECT throws_ok($$SELECT shown(batch.table_reader('entry'))$$, '42501', NULL, 'a table needs its privilege');
SELECT throws_ok($$SELECT shown(batch.csv_reader(scratch_path('p_20270103.csv')))$$, '42501', NULL,
	'and so does a file');
RESET ROLE;
DROP OWNED BY previewer;
DROP ROLE previewer;

SELECT * FROM finish();
