-- Spring Batch's samples and tests, with rows of our own and its counts.  Those that are about
-- file formats are in round_trips.sql and 060_formats.pl.
\ir include/flows.sql
SELECT no_plan();
SET client_min_messages = error;

-- The skip sample: two steps, each routed to a log on skips, and a promoted total

CREATE TABLE trade (id int PRIMARY KEY, price numeric CHECK (price < 900), version int DEFAULT 0, run int);
CREATE TABLE error_log (step_name text, skips bigint);
SELECT put('input1.txt', E'id,price\n1,10.25\n2,20\n3,30\n4,40\n5,fifty\n6,999\n7,70\n8,80\n9,90.20\n'),
	put('input2.txt', E'id,price\n11,1\n12,2\n13,3\n14,4\n15,5.75\n') \gset
\set log 'INSERT INTO error_log SELECT step_name, read_skip_count + process_skip_count + write_skip_count FROM batch.step_execution'
\set log :log ' WHERE job_execution_id = batch.execution_id() AND end_time IS NOT NULL ORDER BY step_execution_id DESC LIMIT 1'
SELECT batch.create_job('skip', 'run int'),
	batch.add_step('skip', 'step1', batch.csv_reader(:'scratch' || '/input{run}.txt', 'id int, price numeric'), batch.table_writer('trade'),
		'SELECT *, params.run AS run FROM items', chunk_size => 3, skip_limit => 10),
	batch.add_tasklet('skip', 'log1', :'log'),
	batch.add_step('skip', 'step2', batch.table_reader('trade', filter => 'run = params.run'),
		batch.sql_writer('UPDATE trade SET version = CASE id WHEN 3 THEN batch.reject(''write'', 0) ELSE 1 END WHERE id IN (SELECT id FROM items)'),
		'SELECT * FROM items WHERE id <> 8 OR batch.reject(''process'')', chunk_size => 2, skip_limit => 10),
	batch.add_tasklet('skip', 'log2', :'log'),
	batch.add_transition('skip', 'step1', 'COMPLETED', 'step2'),
	batch.add_transition('skip', 'step2', 'COMPLETED', end_status => 'COMPLETED'),
	batch.add_listener('skip', 'after_write',
		$$SELECT batch.set_context('total', coalesce(batch.context('total')::numeric, 0) + sum(price), 'job') FROM items HAVING count(*) > 0$$, 'step1') \gset
CREATE VIEW skip_result AS
SELECT concat_ws(' ', flow('skip'), listing($$SELECT read_count, write_count FROM steps('skip') WHERE step_name LIKE 'step_' ORDER BY step_name$$),
	rows_of('error_log'), context ->> 'total')
FROM batch.job_execution WHERE job_execution_id = batch.last_execution('skip');
CALL attempt('skip', '{"run": 1}');
SELECT is((TABLE skip_result), 'step1:COMPLETED WITH SKIPS log1 step2:COMPLETED WITH SKIPS log2 = COMPLETED '
	'(8,7) (7,5) (step1,2) (step2,2) 340.45', 'skip sample');
TRUNCATE error_log;
CALL attempt('skip', '{"run": 2}');
SELECT is((TABLE skip_result), 'step1 step2 = COMPLETED (5,5) (5,5)  15.75', 'skip sample, next instance');

-- Skips and retries

CREATE PROCEDURE scenario(job text, records text, options text, expected text, INOUT tap text = NULL)
LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('CREATE TABLE IF NOT EXISTS %I (id int PRIMARY KEY, n int CHECK (n >= 0))', job);
	CALL attempt_load(job, records, options);
	tap := is(format('%s: %s; rows %s', (latest(job)).status, counts(job), listing(format('SELECT count(*) FROM %I', job))), expected, job);
END $$;
\set divide 'processor => ''SELECT id, n / abs(n) AS n FROM items'', '

CALL scenario('read skip', '1,1 2,1 3,1 4,1 5,x 6,1', 'chunk_size => 3, skip_limit => 3',
	'COMPLETED: 5 read, 5 written, 0 filtered, skipped 1+0+0; rows (5)');
CALL scenario('process skip', '1,1 2,1 3,1 4,1 5,0 6,1', :'divide' || 'chunk_size => 3, skip_limit => 3',
	'COMPLETED: 6 read, 5 written, 0 filtered, skipped 0+1+0; rows (5)');
CALL scenario('write skip', '1,1 2,1 3,1 4,1 5,-1 6,1', 'chunk_size => 3, skip_limit => 3',
	'COMPLETED: 6 read, 5 written, 0 filtered, skipped 0+0+1; rows (5)');
CALL scenario('skips at the limit', '1,1 2,1 3,x 4,-1 5,1 6,x', 'chunk_size => 2, skip_limit => 3',
	'COMPLETED: 4 read, 3 written, 0 filtered, skipped 2+0+1; rows (3)');

-- Spring Batch also counts what the failed chunk had read.
CALL scenario('skips past the limit', '1,1 2,1 3,x 4,-1 5,1 6,x', 'chunk_size => 2, skip_limit => 1',
	'FAILED: 2 read, 2 written, 0 filtered, skipped 0+0+0; rows (2)');
CALL scenario('plain chunks', records(5), 'chunk_size => 2', 'COMPLETED: 5 read, 5 written, 0 filtered, skipped 0+0+0; rows (5)');
SELECT is(listing($$SELECT commit_count, rollback_count FROM steps('plain chunks')$$), '(3,0)', 'in three commits');
CALL scenario('processor fails', '1,0 2,1 3,1', :'divide' || 'chunk_size => 2',
	'FAILED: 0 read, 0 written, 0 filtered, skipped 0+0+0; rows (0)');
SELECT is(listing($$SELECT commit_count, rollback_count FROM steps('processor fails')$$), '(0,1)', 'in one rollback');
CALL scenario('scan', '1,1 2,-1 3,-1', 'chunk_size => 3, skip_limit => 10', 'COMPLETED: 3 read, 1 written, 0 filtered, skipped 0+0+2; rows (1)');
CALL scenario('all bad', '1,-1 2,-1 3,-1', 'chunk_size => 3, skip_limit => 10', 'COMPLETED: 3 read, 0 written, 0 filtered, skipped 0+0+3; rows (0)');
CALL scenario('filter with a write skip', '1,-1' || substr(records(30), 4),
	$$processor => 'SELECT * FROM items WHERE id <= 20', chunk_size => 30, skip_limit => 1$$,
	'COMPLETED: 30 read, 19 written, 10 filtered, skipped 0+0+1; rows (19)');
CALL scenario('mid-scan', '1,1 2,1 3,1 4,1 5,-1 6,1', 'chunk_size => 3', 'FAILED: 3 read, 3 written, 0 filtered, skipped 0+0+0; rows (3)');
CALL scenario('mid-scan', records(6), 'chunk_size => 3', 'COMPLETED: 3 read, 3 written, 0 filtered, skipped 0+0+0; rows (6)');

CREATE SEQUENCE handed;
CREATE FUNCTION write(id int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	IF nextval('handed') IN (2, 3) THEN RAISE deadlock_detected; END IF;
END $$;
CALL fill('ten', 10);
CALL attempt_step('retry', batch.table_reader('ten'), batch.sql_writer('SELECT write(id) FROM items'),
	$$chunk_size => 1, max_attempts => 3, backoff => '0'$$);
SELECT is(outcome('retry') || listing('SELECT last_value FROM handed'), 'COMPLETED(12)', 'with retries the writer is handed 12 items');
ALTER SEQUENCE handed RESTART;
CALL attempt_step('retry', batch.table_reader('ten'), batch.sql_writer('SELECT write(id) FROM items'),
	$$chunk_size => 1, max_attempts => 2, backoff => '0'$$);
SELECT is(outcome('retry') || listing('SELECT last_value FROM handed'), 'FAILED 40P01(3)', 'max_attempts includes the first');

-- Several sources, and partitions

CREATE TABLE credit (id int PRIMARY KEY, n int);
SELECT put('part1.csv', E'id,n\n3,0\n4,0\n'), put('part2.csv', E'id,n\n5,0\n6,0\n') \gset
CALL define_step('composite', batch.csv_reader(:'scratch' || '/part?.csv'), batch.table_writer('credit'));
SELECT batch.add_step('composite', 'rows', batch.table_reader('ten', filter => 'id <= 2'), batch.table_writer('credit')) \gset
CALL attempt('composite');
SELECT is((latest('composite')).write_count, 6::bigint, 'two files and a table go to one table');

TRUNCATE credit;
SELECT put('part1.csv', E'id,n\n1,0\n2,0\n3,0\n4,0\n5,0\n6,0\n'), put('part2.csv', E'id,n\n7,0\n8,0\n') \gset
CALL attempt_step('files', batch.csv_reader('{path}'), batch.table_writer('credit'),
	format($$processor => 'SELECT id, n + 5 AS n FROM items', workers => 2, partitioner => %L$$,
		format('SELECT * FROM batch.files(%L)', :'scratch' || '/part?.csv')));
SELECT is(listing($$SELECT step_name, write_count FROM steps('files') ORDER BY 1$$) || listing('SELECT DISTINCT n FROM credit'),
	'(files,8) (files:part1.csv,6) (files:part2.csv,2)(5)', 'a partition for each file');
CALL fill('four', 4);
CALL attempt_dml('grid', 'UPDATE four SET n = 1', 'grid_size => 5');
SELECT is(listing($$SELECT write_count FROM steps('grid') WHERE parent_id IS NOT NULL$$), '(1) (1) (1) (1)', 'four ids give four partitions of five');

ALTER TABLE credit ADD CONSTRAINT broken CHECK (id <> 5 OR n = 5);
CALL attempt_dml('halves', 'UPDATE credit SET n = n + 1', 'grid_size => 2, chunk_size => 4');
ALTER TABLE credit DROP CONSTRAINT broken;
CALL attempt('halves');
SELECT is(listing($$SELECT parent_id IS NULL, status, write_count FROM batch.step_execution WHERE job_name = 'halves' ORDER BY step_execution_id$$),
	'(t,FAILED,4) (f,COMPLETED,4) (f,FAILED,0) (t,COMPLETED,4) (f,COMPLETED,4)', 'a restart runs only the partition that failed');

-- Terminals

SELECT count(define_flow(job, 's1', 'SELECT 1', 'fail', 'SELECT 1 / 0', parameters => 'n int DEFAULT 0'))
FROM unnest('{default, end, fail}'::text[]) job \gset
SELECT batch.add_transition('end', 'fail', 'FAILED', NULL, 'COMPLETED', 'EARLY TERMINATION'),
	batch.add_transition('fail', 'fail', 'FAILED', NULL, 'FAILED', 'EARLY TERMINATION') \gset
SELECT batch.start('default'), batch.start('end'), batch.start('fail') \gset
CALL await_idle();
SELECT is(flow('default'), 's1 fail:FAILED = FAILED', 'a failed step fails the job');
SELECT is(flow('end'), 's1 fail:FAILED = COMPLETED:EARLY TERMINATION', 'end with a code');
SELECT throws_like($$SELECT batch.start('end')$$, '%has already completed%', 'cannot be launched again');
SELECT is(flow('fail'), 's1 fail:FAILED = FAILED:EARLY TERMINATION', 'fail with a code');
CALL attempt('fail');
SELECT is(flow('fail'), 'fail:FAILED = FAILED:EARLY TERMINATION', 'restarts at the failed step');
SELECT batch.create_job('split'), batch.add_tasklet('split', 'bad', 'SELECT 1 / 0', branch => 'a'),
	batch.add_tasklet('split', 'good', 'SELECT 1', branch => 'b') \gset
CALL attempt('split');
SELECT is(outcome('split') || listing($$SELECT status FROM steps('split') ORDER BY step_name$$), 'FAILED 22012(FAILED) (COMPLETED)',
	'a failing branch lets the other complete');

-- Stop and restart

SELECT define_flow('stop', 's1', 'SELECT 1', 'passed', 'SELECT 1', 's2', 'SELECT 1'), batch.add_transition('stop', 's1', '*', 's2', 'STOPPED') \gset
CALL attempt('stop');
SELECT is(flow('stop'), 's1 = STOPPED', 'a transition stops the job');
CALL attempt('stop');
SELECT is(flow('stop'), 's2 = COMPLETED', 'which restarts at its next_step');

SELECT batch.create_job('stop failed'), batch.add_tasklet('stop failed', 's0', 'SELECT 1', allow_start_if_complete => true),
	batch.add_tasklet('stop failed', 's1', 'SELECT 1 / 0'), batch.add_tasklet('stop failed', 's2', 'SELECT 1'),
	batch.add_transition('stop failed', 's1', 'FAILED', 's2', 'STOPPED') \gset
CALL attempt('stop failed');
SELECT is(flow('stop failed'), 's0 s1:FAILED = STOPPED', 'a failure stops the job');
CALL attempt('stop failed');
SELECT is(flow('stop failed'), 's0 s2 = COMPLETED', 'and is passed on the restart');

SELECT batch.create_job('stop again'), batch.add_tasklet('stop again', 's1', 'SELECT 1', allow_start_if_complete => true),
	batch.add_transition('stop again', 's1', '*', 's1', 'STOPPED') \gset
CALL attempt('stop again');
CALL attempt('stop again');
CALL attempt('stop again');
SELECT is(flow('stop again'), 's1 = STOPPED', 'a step that stops onto itself does so every time');

-- A loop, a child job and the tutorial

CREATE TABLE generated (n serial);
SELECT define_flow('loop', 'step1', 'INSERT INTO generated DEFAULT VALUES', 'step2',
		$$INSERT INTO generated DEFAULT VALUES; SELECT batch.set_exit_code('CONTINUE') FROM generated HAVING count(*) < 10$$),
	batch.add_transition('loop', 'step2', 'CONTINUE', 'step2') \gset
CALL attempt('loop');
SELECT is(flow('loop'), 'step1 ' || repeat('step2:CONTINUE ', 8) || 'step2 = COMPLETED', 'a loop of nine rounds');

CALL define_load('trades', records(5));
SELECT batch.create_job('parent'), batch.add_job_step('parent', 'child', 'trades') \gset
CALL attempt('parent');
SELECT is(flow('parent') || ' ' || counts('trades'), 'child = COMPLETED 5 read, 5 written, 0 filtered, skipped 0+0+0', 'a child loads five trades');

CALL define_load('words', records(19), 'chunk_size => 5');
SELECT batch.add_tasklet('words', 'clear', 'DELETE FROM words') \gset
CALL attempt('words');
CALL attempt('words');

-- The queries of Spring Batch's own DAOs, with only the prefix changed

CREATE FUNCTION spring(query text) RETURNS text RETURN listing(replace(query, 'BATCH_', 'batch.'));
SELECT is(spring($$SELECT COUNT(*), COUNT(DISTINCT JOB_KEY) FROM BATCH_JOB_INSTANCE WHERE JOB_NAME = 'words'$$), '(2,2)',
	'each run of a job with no parameters is an instance');
SELECT is(spring($$
	SELECT SE.STEP_NAME, SE.STATUS, SE.COMMIT_COUNT, SE.READ_COUNT, SE.FILTER_COUNT, SE.WRITE_COUNT, SE.EXIT_CODE, SE.EXIT_MESSAGE,
		SE.ROLLBACK_COUNT, JE.STATUS, SE.END_TIME >= SE.CREATE_TIME AND JE.LAST_UPDATED >= JE.START_TIME
	FROM BATCH_JOB_EXECUTION JE JOIN BATCH_STEP_EXECUTION SE ON SE.JOB_EXECUTION_ID = JE.JOB_EXECUTION_ID
	WHERE JE.JOB_INSTANCE_ID = (SELECT MAX(I2.JOB_INSTANCE_ID) FROM BATCH_JOB_INSTANCE I2 WHERE I2.JOB_NAME = 'words')
		AND SE.STEP_NAME = 'load' ORDER BY SE.CREATE_TIME DESC, SE.STEP_EXECUTION_ID DESC$$),
	'(load,COMPLETED,4,19,0,19,COMPLETED,"",0,COMPLETED,t)', 'the last step execution of the tutorial');
SELECT is(spring($$SELECT E.JOB_EXECUTION_ID FROM BATCH_JOB_EXECUTION E, BATCH_JOB_INSTANCE I
	WHERE E.JOB_INSTANCE_ID = I.JOB_INSTANCE_ID AND E.STATUS IN ('STARTING', 'STARTED', 'STOPPING')$$), '', 'running executions');
SELECT is(spring(format($$SELECT I.JOB_NAME, length(JOB_KEY) FROM BATCH_JOB_INSTANCE I, BATCH_JOB_EXECUTION E
	WHERE JOB_EXECUTION_ID = %s AND I.JOB_INSTANCE_ID = E.JOB_INSTANCE_ID$$, batch.last_execution('words'))),
	'(words,32)', 'the instance of an execution, for which JOB_NAME must also be qualified');
SELECT is(spring($$
	SELECT P.PARAMETER_NAME, P.PARAMETER_VALUE, P.IDENTIFYING, C.SHORT_CONTEXT::jsonb -> 'total', C.SERIALIZED_CONTEXT
	FROM BATCH_JOB_EXECUTION_PARAMS P JOIN BATCH_JOB_EXECUTION_CONTEXT C ON C.JOB_EXECUTION_ID = P.JOB_EXECUTION_ID
	WHERE PARAMETER_NAME = 'run' ORDER BY 2$$), '(run,1,Y,340.45,) (run,2,Y,15.75,)', 'parameters and context');
SELECT is(spring($$SELECT COUNT(*) FROM BATCH_STEP_EXECUTION S LEFT JOIN BATCH_STEP_EXECUTION_CONTEXT C
	ON C.STEP_EXECUTION_ID = S.STEP_EXECUTION_ID WHERE SHORT_CONTEXT IS NULL$$), '(0)', 'every step execution has a context');

SELECT * FROM finish();
