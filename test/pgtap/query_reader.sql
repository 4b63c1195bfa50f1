-- The query reader, by key and from a stored result, and the queue reader.
\ir include/steps.sql
SELECT no_plan();

\set held 'chunk_size => 2, pause_when => ''gate_after(1)'''
\set writer 'batch.table_writer(''target'')'
CREATE TABLE target (id int, n int);

CREATE FUNCTION stored_blocks() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM batch_catalog.result_block';

-- With a key

CALL fill('item', 9);
CREATE TABLE factor AS VALUES (0, 10), (1, 20), (1, 30);
\set joined 'SELECT id, column2 AS n FROM item JOIN factor ON column1 = id % 3'
CALL attempt_step('joined', batch.query_reader(:'joined' || ' ORDER BY n DESC; -- any order', key => '{id}'), :writer,
	'chunk_size => 1');
SELECT bag_eq('TABLE target', :'joined', 'a join may repeat the key');

TRUNCATE target;
\set summed 'SELECT id / 2 AS id, sum(id)::int AS n FROM item GROUP BY 1 UNION ALL VALUES (NULL::int, 7) LIMIT 100'
CALL attempt_step('summed', batch.query_reader(:'summed', key => '{id}'), :writer, 'chunk_size => 2');
SELECT bag_eq('TABLE target', :'summed', 'a key may be computed');

TRUNCATE target;
CREATE VIEW even AS SELECT id, n + 1 AS n FROM item WHERE id % 2 = 0;
CALL attempt_step('view', batch.table_reader('even', key => '{id}'), :writer, 'chunk_size => 3');
SELECT is(listing('TABLE target'), '(2,1) (4,1) (6,1) (8,1)', 'a view is read as a table');

CALL define_step('live', batch.query_reader('SELECT id, n + column2 AS n FROM item, factor WHERE column1 = 0', '{id}'),
	batch.sql_writer('UPDATE item SET n = items.n FROM items WHERE item.id = items.id'), :'held');
CALL start_to_gate('live');
BEGIN;
UPDATE item SET n = 100 WHERE id = 4;
CALL open_gate_until_blocked();
COMMIT;
CALL await_idle();
SELECT is(listing('SELECT id, n FROM item WHERE n <> 10'), '(4,110)', 'a table that is written back is locked');

-- With none

TRUNCATE target;
CALL fill('taken', 7);
\set taken 'batch.query_reader(''SELECT id, n FROM taken ORDER BY id DESC'')'
CALL define_step('taken', :taken, :writer, :'held');
CALL start_to_gate('taken');
SELECT is_empty($$SELECT FROM pg_stat_activity WHERE backend_type = 'batch worker' AND xact_start < (
	SELECT last_updated FROM steps('taken'))$$, 'the result is not held by a transaction');
SELECT batch.stop('taken', immediate => true) \gset
CALL finish_from_gate();
SELECT cmp_ok(stored_blocks(), '>', 0::bigint, 'it is kept while the step is stopped');
UPDATE taken SET n = 1;
DELETE FROM taken WHERE id = 2;
CALL attempt('taken');
SELECT is(listing('TABLE target'), '(7,0) (6,0) (5,0) (4,0) (3,0) (2,0) (1,0)',
	'a restart goes on with the result of the first start, in its order');
SELECT is(stored_blocks(), 0::bigint, 'it is gone when the step completes');

CALL stop_at_gate('taken');
CALL attempt_step('taken', batch.query_reader('TABLE taken'), :writer);
SELECT is(outcome('taken'), 'FAILED 55000', 'a restart with another query is refused');
SELECT batch.abandon('taken') \gset
SELECT is(stored_blocks(), 0::bigint, 'abandoning the instance drops the result');
CALL define_step('taken', :taken, :writer, :'held');
CALL stop_at_gate('taken');
SELECT batch.drop_job('taken') \gset
SELECT is(stored_blocks(), 0::bigint, 'so does dropping the job');

CREATE TYPE pair AS (x int, y text);
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE VIEW typed AS
SELECT i AS id, i / 7::float8 AS float, CASE WHEN i % 3 > 0 THEN repeat(md5(i::text), i % 50) END AS body,
	timestamptz '2027-01-01' + i * interval '1 us' AS at, (i, 'y')::pair AS pair, ARRAY['glad'::mood, NULL] AS moods,
	jsonb_build_object('i', i) AS json, (i / 3.0)::numeric(9, 2) AS number, makeaclitem(0, 10, 'SELECT', false)::text AS acl,
	'x'::char(3) AS padded, int4range(0, i) AS range
FROM generate_series(1, 2000) i;
CREATE TABLE typed_copy (LIKE typed);
CALL define_step('typed', batch.table_reader('typed'), batch.table_writer('typed_copy'),
	$$chunk_size => 700, pause_when => 'gate_after(1)', settings => '{extra_float_digits=-9}'$$);
CALL stop_at_gate('typed');
CALL attempt('typed');
SELECT results_eq('SELECT t::text FROM typed_copy t ORDER BY id', 'SELECT t::text FROM typed t',
	'values of any type survive, over several blocks');

TRUNCATE target;
CALL attempt_step('nothing', batch.query_reader('SELECT 1 AS id WHERE false'), :writer);
SELECT is(outcome('nothing') || chunks('nothing'), 'COMPLETED0', 'a result may be empty');
CALL attempt_step('broken', batch.query_reader('SELECT 1 / (3 - id) AS id FROM item'), :writer, 'skip_limit => 9');
SELECT is(outcome('broken') || rows_of('target'), 'FAILED 22012', 'an error in the query is no item''s to skip');

CREATE TABLE grouped (n int, ids int[]);
CALL attempt_step('grouped',
	batch.query_reader('SELECT id, nullif(id % 3, 0) AS n FROM item ORDER BY id DESC', group_by => '{n}'),
	batch.table_writer('grouped'),
	$$chunk_size => 2, processor => 'SELECT n, array_agg(id) AS ids FROM items GROUP BY n'$$);
SELECT is(listing('TABLE grouped'), '(1,"{7,4,1}") (2,"{8,5,2}") (,"{9,6,3}")', 'groups keep the query''s order');

CALL attempt_step('renumbered', batch.query_reader('SELECT id FROM item ORDER BY id DESC'),
	batch.sql_writer('UPDATE item SET id = item.id + 1 FROM items WHERE item.id = items.id'), 'chunk_size => 1');
SELECT is(listing('SELECT min(id), max(id), count(*) FROM item'), '(2,10,9)', 'a step may then change the key');

-- Queues

CALL fill('queue', 6);
CALL define_step('queue', batch.queue_reader('queue', 'id <> 3', 'id DESC'), :writer, :'held');
CALL start_to_gate('queue');
SELECT is(rows_of('queue'), '(1,0) (2,0) (3,0) (4,0)', 'rows leave the queue with their chunk');
INSERT INTO queue VALUES (9, 0);
CALL finish_from_gate();
SELECT is(listing('TABLE target'), '(6,0) (5,0) (9,0) (4,0) (2,0) (1,0)', 'in the given order, new rows too');
SELECT is(rows_of('queue'), '(3,0)', 'what the filter leaves out stays');

TRUNCATE queue, target;
INSERT INTO queue SELECT generate_series(1, 6), 0;
CALL define_step('queue', batch.queue_reader('queue'), :writer, :'held');
CALL start_to_gate('queue');
VACUUM queue;
INSERT INTO queue VALUES (7, 0);
BEGIN;
SELECT FROM queue WHERE id = 4 FOR UPDATE \gset
CALL open_gate();
DO $$ BEGIN
	FOR i IN 1 .. 20000 LOOP
		EXIT WHEN (latest('queue')).end_time IS NOT NULL;
		PERFORM pg_sleep(0.005);
	END LOOP;
END $$;
COMMIT;
SELECT is(outcome('queue') || rows_of('queue'), 'COMPLETED(4,0)',
	'a locked row is passed over, and one in a place already passed is not');

TRUNCATE queue, target;
INSERT INTO queue SELECT i, i FROM generate_series(1, 6) i;
ALTER TABLE target ADD CONSTRAINT fourth CHECK (n <> 4);
CALL attempt_step('failing', batch.queue_reader('queue', order_by => 'id'), :writer);
SELECT is(outcome('failing') || rows_of('queue') || '/' || rows_of('target'),
	'FAILED 23514(4,4) (5,5) (6,6)/(1,1) (2,2) (3,3)', 'a failure leaves each row in one of the tables');
CALL attempt_step('failing', batch.queue_reader('queue', order_by => 'id'), :writer, 'skip_limit => 1');
SELECT is(rows_of('queue') || listing($$SELECT item ->> 'id' FROM batch.skipped_item WHERE job_name = 'failing' AND NOT fatal$$),
	'(4)', 'a skipped row moves to skipped_item');

CREATE TABLE bulky AS SELECT 4 AS n, format('["\u0000", "%s"]', repeat('x', 70000))::json AS body;
SELECT bulky::text AS whole FROM bulky \gset
CALL attempt_step('bulky', batch.queue_reader('bulky'), :writer, $$processor => 'SELECT n FROM items', skip_limit => 1$$);
SELECT ok(raw = :'whole', 'whole, also if it is long and jsonb cannot hold it')
FROM batch.skipped_item WHERE job_name = 'bulky';

TRUNCATE target;
INSERT INTO queue SELECT i, CASE WHEN i % 2 = 0 THEN 4 END FROM generate_series(1, 600) i;
CREATE FUNCTION refuse_thirds() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN IF NEW.id % 3 = 0 THEN RAISE ''no''; END IF; RETURN NEW; END';
CREATE TRIGGER refuse_thirds BEFORE INSERT ON target FOR EACH ROW EXECUTE FUNCTION refuse_thirds();
CALL attempt_step('dirty', batch.queue_reader('queue'), :writer, 'skip_limit => -1, chunk_size => 600');
SELECT is(counts('dirty') || rows_of('queue'), '600 read, 200 written, 0 filtered, skipped 0+0+400',
	'a chunk that many bad rows cut short loses none');
DROP TABLE target;
CREATE TABLE target (id int, n int);

CREATE TABLE parted (id int, n int) PARTITION BY HASH (id);
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parted SELECT generate_series(1, 500), 0;
CALL define_step('left', batch.queue_reader('parted'), :writer, 'chunk_size => 7');
CALL define_step('right', batch.queue_reader('parted'), :writer, 'chunk_size => 3');
SELECT batch.start('left'), batch.start('right') \gset
CALL await_idle();
SELECT is(listing('SELECT count(*), count(DISTINCT id) FROM target') || rows_of('parted'), '(500,500)',
	'two jobs share a partitioned queue');

INSERT INTO queue VALUES (1, 0);
CREATE FUNCTION keep_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER keep_row BEFORE DELETE ON queue FOR EACH ROW EXECUTE FUNCTION keep_row();
CALL attempt_step('stuck', batch.queue_reader('queue'), :writer);
SELECT is(outcome('stuck'), 'FAILED 55000', 'a row that cannot be deleted is not taken again and again');

SELECT * FROM finish();
