-- Upsert, the SQL writer, other kinds of target, and targets that refer to themselves.
\ir include/steps.sql
SELECT no_plan();
SELECT setseed(0.5) \gset

CREATE FUNCTION given(rows text) RETURNS jsonb
RETURN batch.query_reader(format('SELECT * FROM (VALUES %s) v (id, n)', rows));

-- Upsert, against the same items one by one

CREATE TABLE input AS
SELECT position, nullif(floor(random() * 40), 0)::int AS id, floor(random() * 100)::int AS n,
	'code ' || floor(random() * 300) AS code
FROM generate_series(1, 300) position;
CREATE TABLE upserted (id int UNIQUE, n int CHECK (n < 95), code text UNIQUE, updates int DEFAULT 0);
CREATE FUNCTION count_update() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.updates := OLD.updates + 1; RETURN NEW; END';
CREATE TABLE verdict (label text, have text, want text);

CREATE PROCEDURE compare(action text, clause text, key text[] = NULL) LANGUAGE plpgsql AS $$
DECLARE
	reset CONSTANT text := 'TRUNCATE upserted; INSERT INTO upserted SELECT generate_series(1, 40, 2), -1';
	item input;
	affected int;
	written int := 0;
	skipped int := 0;
	want text;
	size text;
BEGIN
	EXECUTE reset;
	FOR item IN TABLE input ORDER BY position LOOP
		BEGIN
			EXECUTE 'INSERT INTO upserted VALUES ($1, $2, $3) ON CONFLICT ' || clause USING item.id, item.n, item.code;
			GET DIAGNOSTICS affected = ROW_COUNT;
			written := written + affected;
		EXCEPTION WHEN integrity_constraint_violation THEN
			skipped := skipped + 1;
		END;
	END LOOP;
	want := format('300 read, %s written, %s filtered, skipped 0+0+%s %s', written, 300 - written - skipped, skipped,
		rows_of('upserted'));
	FOREACH size IN ARRAY '{1, 7, 300, NULL}'::text[] LOOP
		EXECUTE reset;
		CALL attempt_step('upsert', batch.table_reader('input', 'id, n, code', key => '{position}'),
			batch.table_writer('upserted', action, key), 'skip_limit => 300, chunk_size => ' || coalesce(size, 'NULL'));
		INSERT INTO verdict VALUES (format('%s, in chunks of %s', clause, coalesce(size, 'any size')),
			counts('upsert') || ' ' || rows_of('upserted'), want);
	END LOOP;
END $$;

CALL compare('ignore', 'DO NOTHING');
CALL compare('ignore', '(id) DO NOTHING', '{id}');
CALL compare('update', '(id) DO UPDATE SET n = excluded.n, code = excluded.code', '{id}');
CREATE TRIGGER count_update BEFORE UPDATE ON upserted FOR EACH ROW EXECUTE FUNCTION count_update();
CALL compare('update', '(code) DO UPDATE SET id = excluded.id, n = excluded.n', '{code}');
SELECT is(have, want, label) FROM verdict;

CREATE TABLE stock (serial serial PRIMARY KEY, id numeric UNIQUE, n int, note text DEFAULT 'new');
INSERT INTO stock (id, n, note) VALUES (1, 0, 'old');
CALL batch.load('stock', given('(1.0, 1), (2, 2), (NULL, 3), (2.00, 4), (NULL, 5)'), on_conflict => 'update');
SELECT is(listing('SELECT id, n, note FROM stock ORDER BY n'), '(1,1,old) (,3,new) (2,4,new) (,5,new)',
	'the key is the one that the items have; equal keys merge, NULL ones do not, and other columns stay');

CREATE TABLE parted (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (0) TO (10);
CREATE TABLE parted_high (n int, id int NOT NULL);
ALTER TABLE parted ATTACH PARTITION parted_high FOR VALUES FROM (10) TO (20);
CALL attempt_step('parted', given('(1, 1), (11, 2), (1, 3), (25, 4), (11, 5)'),
	batch.table_writer('parted', 'update'), 'skip_limit => 1');
SELECT is(rows_of('parted') || counts('parted'), '(1,3) (11,5)5 read, 4 written, 0 filtered, skipped 0+0+1',
	'a partitioned table, with a row that has no partition');

CREATE TABLE tag (id int PRIMARY KEY);
CALL batch.load('tag', batch.query_reader('SELECT i / 2 AS id FROM generate_series(0, 3) i'), on_conflict => 'update');
SELECT is(rows_of('tag'), '(0) (1)', 'a table that is all key');

CALL fill('counted', 0);
CALL attempt_step('counted', batch.query_reader('SELECT i % 3 AS id, i AS n FROM generate_series(1, 3000) i'),
	batch.table_writer('counted', 'update'));
SELECT is(rows_of('counted'), '(0,3000) (1,2998) (2,2999)', 'a few keys that repeat all the time');

CALL attempt_step('unmatched', given('(1, 1)'), batch.table_writer('counted', 'update', '{n}'), 'skip_limit => 1');
SELECT is(outcome('unmatched'), 'FAILED 42P10', 'a key with no unique index is no item''s fault');

-- The SQL writer

CREATE TABLE odd (id int PRIMARY KEY, n int);
CREATE TABLE even (id int, n int CHECK (n > 0));
CREATE TABLE log (id int);
CALL attempt_step('routed', given('(1, 1), (2, 2), (1, 3), (4, 0), (5, 5)'), batch.sql_writer($$
	INSERT INTO log SELECT id FROM items;
	INSERT INTO odd SELECT * FROM items WHERE id % 2 = 1;
	INSERT INTO even SELECT * FROM items WHERE id % 2 = 0$$), 'skip_limit => 2');
SELECT is(rows_of('odd') || '/' || rows_of('even'), '(1,1) (5,5)/(2,2)', 'several statements route the items');
SELECT is(rows_of('log'), '(1) (2) (5)', 'a skipped item leaves nothing in any target');
SELECT is(counts('routed'), '5 read, 3 written, 0 filtered, skipped 0+0+2', 'and each item counts once');

CALL attempt_step('merged', given('(1, 10), (5, NULL), (7, 7), (1, 100)'), batch.sql_writer($$
	MERGE INTO odd USING items ON odd.id = items.id
	WHEN MATCHED AND items.n IS NULL THEN DELETE
	WHEN MATCHED THEN UPDATE SET n = odd.n + items.n
	WHEN NOT MATCHED THEN INSERT VALUES (items.id, items.n)$$));
SELECT is(outcome('merged') || rows_of('odd'), 'COMPLETED(1,111) (7,7)', 'MERGE, with a key twice in a chunk');

TRUNCATE log;
SELECT batch.create_job('late', parameters => 'add int') \gset
SELECT batch.add_step('late', 'write', given('(1, 1), (2, 2)'),
	batch.sql_writer('INSERT INTO log SELECT total + params.add FROM items'),
	processor => 'SELECT id + n AS total FROM items WHERE id = 2') \gset
CALL attempt('late', '{"add": 100}');
SELECT is(rows_of('log') || counts('late'), '(104)2 read, 1 written, 1 filtered, skipped 0+0+0',
	'it sees the processor''s rows, and parameters');

CALL define_step('emptied', given('(1, 1), (2, 2)'), batch.sql_writer('INSERT INTO log SELECT id FROM items'),
	$$chunk_size => 1, pause_when => 'gate_after(1)'$$);
CALL stop_at_gate('emptied');
TRUNCATE log;
CALL attempt('emptied');
SELECT is(outcome('emptied'), 'FAILED 55000', 'it does not resume after its target was truncated');

-- Views and foreign tables

CALL fill('base', 0);
CREATE VIEW positive AS SELECT n, id FROM base WHERE n > 0 WITH CHECK OPTION;
CALL attempt_step('view', given('(1, 1), (2, -2), (3, 3), (3, 4)'), batch.table_writer('positive'),
	$$skip_limit => 2, skip_on => '{with_check_option_violation,23}'$$);
SELECT is(rows_of('base'), '(1,1) (3,3)', 'a view is written through, with its check option');
CALL attempt_step('view', given('(1, 5), (1, 6), (4, 4)'), batch.table_writer('positive', 'update', '{id}'));
SELECT is(rows_of('base'), '(1,6) (3,3) (4,4)', 'also by upsert');

CREATE VIEW negated AS SELECT id, -n AS n FROM base;
CREATE FUNCTION negate() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN INSERT INTO base VALUES (NEW.id, -NEW.n); RETURN NEW; END';
CREATE TRIGGER negate INSTEAD OF INSERT ON negated FOR EACH ROW EXECUTE FUNCTION negate();
CALL attempt_step('instead', given('(5, 5), (1, 1), (6, 6)'), batch.table_writer('negated'), 'skip_limit => 1');
SELECT is(listing('SELECT * FROM base WHERE n < 0') || counts('instead'),
	'(5,-5) (6,-6)3 read, 2 written, 0 filtered, skipped 0+0+1', 'or by its trigger');

CREATE EXTENSION postgres_fdw;
SELECT format('CREATE SERVER here FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host %L, port %L, dbname %L)',
	:'HOST', :'PORT', :'DBNAME') \gexec
CREATE USER MAPPING FOR CURRENT_USER SERVER here;
CALL fill('far', 0);
CREATE FOREIGN TABLE remote (id int, n int) SERVER here OPTIONS (table_name 'far', batch_size '2');
CALL attempt_step('remote', given('(1, 1), (2, 2), (1, 3), (3, NULL), (4, 4)'), batch.table_writer('remote'),
	'skip_limit => 1');
SELECT is(rows_of('far') || counts('remote'), '(1,1) (2,2) (3,) (4,4)5 read, 4 written, 0 filtered, skipped 0+0+1',
	'a foreign table is written to, and its bad rows are skipped');
CALL attempt_step('remote', given('(4, 0), (5, 5)'), batch.table_writer('remote', 'ignore'));
SELECT is(counts('remote'), '2 read, 1 written, 1 filtered, skipped 0+0+0', 'or ignored');
CALL attempt_dml('remote', 'UPDATE remote SET n = coalesce(n, 0) + 1', $$key => '{id}', chunk_size => 2$$);
CALL fill('near', 0);
CALL attempt_step('near', batch.table_reader('remote', key => '{n,id}'), batch.table_writer('near'), 'chunk_size => 2');
SELECT is(listing('TABLE near'), '(3,1) (1,2) (2,3) (4,5) (5,6)', 'it is also changed in chunks, and read by key');

-- A foreign key to the same table

CREATE TABLE tree (id int PRIMARY KEY, n int REFERENCES tree);
\set upside_down 'batch.query_reader(''SELECT i AS id, nullif(i + 1, 31) AS n FROM generate_series(1, 30) i'')'
CALL attempt_step('tree', :upside_down, batch.table_writer('tree'), 'chunk_size => 4');
SELECT is(outcome('tree') || ' ' || counts('tree'), 'COMPLETED 30 read, 30 written, 0 filtered, skipped 0+0+0',
	'children may come before their parents');

TRUNCATE tree;
CALL attempt_step('orphans', given('(1, 3), (2, 9), (4, 2), (5, 1), (3, NULL)'), batch.table_writer('tree'),
	'chunk_size => 1, skip_limit => 2');
SELECT is(rows_of('tree') || counts('orphans'), '(1,3) (3,) (5,1)5 read, 3 written, 0 filtered, skipped 0+0+2',
	'only those whose parent never comes are skipped');
SELECT is(listing($$SELECT item ->> 'id', sqlstate FROM batch.skipped_item WHERE job_name = 'orphans' ORDER BY 1$$),
	'(2,23503) (4,23503)', 'and recorded once');

TRUNCATE tree;
CALL attempt_step('cycle', given('(1, 2), (2, 1)'), batch.table_writer('tree'), 'chunk_size => 1');
SELECT is(outcome('cycle') || rows_of('tree'), 'COMPLETED(1,2) (2,1)', 'two items may refer to each other');

TRUNCATE tree;
CALL attempt_step('strict', given('(1, 2), (3, 9), (2, NULL)'), batch.table_writer('tree'), 'chunk_size => 1');
SELECT is(outcome('strict'), 'FAILED 23503', 'with no skip_limit an orphan fails the step');
INSERT INTO tree VALUES (9, NULL);
CALL attempt('strict');
SELECT is(outcome('strict') || rows_of('tree'), 'COMPLETED(1,2) (2,) (3,9) (9,)', 'a restart takes up the held items');

SELECT * FROM finish();
