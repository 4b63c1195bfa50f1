-- batch.test_run, as in a user's own pgTAP test.
\ir include/flows.sql
-- pgTAP's own count is rolled back with the tests, so the harness alone checks the plan.
SELECT plan(19);
SET client_min_messages = error;

CREATE TABLE ledger (id int PRIMARY KEY, n int);
CREATE TABLE total (n int);
SELECT batch.create_job('settle', 'file text', settings => '{work_mem=77MB}'),
	batch.add_step('settle', 'load', batch.csv_reader('{file}', move_to => :'scratch' || '/done'), batch.table_writer('ledger'),
		checks => '{n > 0}', skip_limit => 1, workers => 2, max_rows_per_second => 0.001, pause_when => 'true'),
	batch.add_tasklet('settle', 'sum', 'INSERT INTO total SELECT sum(n) FROM ledger'),
	batch.add_step('settle', 'report', batch.table_reader('total'), batch.csv_writer(:'scratch' || '/report.csv')),
	jsonb_build_object('file', put('good.csv', E'id,n\n1,5\n2,-1\n3,7\n')) AS good,
	jsonb_build_object('file', put('bad.csv', E'id,n\n4,1\n5,-1\n6,-1\n')) AS bad \gset

-- pgTAP's count of tests is a sequence, so it outlives the rollbacks.
BEGIN;
SELECT batch.test_run('settle', :'good', chunk_size => 1) AS id \gset
SELECT results_eq(format('SELECT status, write_count, skip_count FROM batch.history WHERE job_execution_id = %s', :id),
	$$VALUES ('COMPLETED', 3::bigint, 1::bigint)$$, 'a job runs in the caller''s transaction, with no throttles');
SELECT is(rows_of('total'), '(12)', 'and its work can be examined');
SELECT is((SELECT commit_count FROM steps('settle') WHERE step_name = 'load'), 3::bigint, 'in chunks of the given size');
SELECT is(listing(format('SELECT * FROM pg_ls_dir(%L) ORDER BY 1', :'scratch')), '(bad.csv) (good.csv)', 'no file is published or moved');
SELECT isnt(current_setting('work_mem'), '77MB', 'the job''s settings do not stay');
SELECT is(batch.execution_id(), NULL, 'nor does its execution');

SELECT lives_ok(format('SELECT batch.test_run(''settle'', %L)', :'bad'), 'a failure is not raised');
SELECT is(outcome('settle') || ' ' || rows_of('ledger'), 'FAILED 23514 (1,5) (3,7) (4,1)', 'but recorded');
SELECT put('bad.csv', E'id,n\n4,1\n5,-1\n6,1\n') \gset
SELECT batch.test_run('settle', :'bad') \gset
SELECT is(rows_of('total'), '(12) (14)', 'and a second call resumes');
SELECT batch.test_run('settle', :'good', step => 'sum') \gset
SELECT is(flow('settle'), 'sum = COMPLETED', 'one step runs alone');
SELECT throws_ok(format('SELECT batch.test_run(''settle'', %L, ''nope'')', :'good'), '42704', NULL, 'if it exists');
ROLLBACK;
SELECT is(rows_of('ledger') || listing('TABLE batch.history') || listing('TABLE batch.skipped_item'), '', 'ROLLBACK undoes it all');

-- Temporary tables

BEGIN;
CREATE TEMP TABLE source (id int PRIMARY KEY, n int);
CREATE TEMP TABLE target (LIKE source INCLUDING ALL);
INSERT INTO source SELECT generate_series(1, 3), 0;
CALL define_command('dml_step', 'scratch', 'UPDATE source SET n = id');
SELECT batch.add_step('scratch', 'copy', batch.table_reader('source'), batch.table_writer('target')),
	batch.add_step('scratch', 'drain', batch.queue_reader('source'), batch.table_writer('ledger')) \gset
SELECT batch.test_run('scratch', chunk_size => 2) \gset
SELECT is(concat_ws(' / ', rows_of('source'), rows_of('target'), rows_of('ledger')), ' / (1,1) (2,2) (3,3) / (1,1) (2,2) (3,3)',
	'temporary tables are read and written');
ROLLBACK;

BEGIN;
CREATE TEMP TABLE total (n int);
SELECT batch.test_run('settle', :'good') \gset
SELECT is(rows_of('pg_temp.total') || rows_of('public.total'), '(12)', 'one can stand in for a job''s table');
ROLLBACK;

-- The rows that the caller has added are not taken for the chunk's.

CREATE TABLE node (id int PRIMARY KEY, n int);
CREATE FUNCTION add_node(id int) RETURNS void LANGUAGE sql AS 'INSERT INTO node VALUES (id, 1)';
BEGIN;
INSERT INTO node VALUES (10, 0), (20, 0), (30, 0);
CALL define_step('ahead', batch.table_reader('node'), batch.sql_writer('SELECT add_node(id + 15) FROM items WHERE id = 10'));
SELECT batch.test_run('ahead', chunk_size => 1) \gset
SELECT is(outcome('ahead'), 'FAILED 27000', 'a row that is added ahead of the checkpoint fails the step, as in a worker');
CALL define_step('beyond', batch.table_reader('node'), batch.sql_writer('SELECT add_node(id + 100) FROM items'));
SELECT batch.test_run('beyond', chunk_size => 1) \gset
SELECT is(outcome('beyond'), 'COMPLETED', 'one past the highest key does not');
ROLLBACK;

-- Deferred constraints, branches, partitions and children

CREATE TABLE child (id int REFERENCES ledger DEFERRABLE INITIALLY DEFERRED, n int);
BEGIN;
INSERT INTO ledger VALUES (1, 0), (3, 0);
CALL define_load('child', '1,1 2,2 3,3', 'skip_limit => 1');
SELECT batch.create_job('parent'), batch.add_job_step('parent', 'child', 'child', branch => 'a'),
	batch.add_tasklet('parent', 'parts', 'INSERT INTO total VALUES (partition.number)', grid_size => 2, workers => 2, branch => 'b') \gset
SELECT batch.test_run('parent') \gset
SELECT is(concat_ws(' ', outcome('parent'), rows_of('child'), rows_of('total')), 'COMPLETED (1,1) (3,3) (0) (1)',
	'all that takes workers runs in turn');
SELECT lives_ok('INSERT INTO child VALUES (9)', 'and the caller''s constraints are still deferred');
SELECT define_flow('nested', 'a', $$SELECT batch.test_run('child')$$), batch.test_run('nested') \gset
SELECT is(outcome('nested'), 'FAILED 0A000', 'a job cannot call it');
ROLLBACK;
