-- Jobs from launch to end: steps, tasklets, transactions, stopping and restarting.
\ir include/jobs.sql
SELECT no_plan();

CREATE TABLE log (entry text);
CREATE TABLE divisor AS SELECT 0 AS d;

-- The manual's example

CREATE TABLE fx (currency text PRIMARY KEY, rate numeric);
CREATE TABLE ledger (id bigint PRIMARY KEY, amount numeric, day date);
CREATE TABLE daily_total (day date PRIMARY KEY, total numeric);
INSERT INTO fx VALUES ('EUR', 1), ('USD', 0.5);
SELECT put('tx_20270101.csv',
	E'id,amount,currency\n1,10,EUR\n2,8,USD\n3,0,EUR\n4,-1,EUR\n5,1,XXX\n6,six,EUR\n1,3,EUR\n') \gset

BEGIN;
SELECT batch.create_job('settle', parameters => 'day date DEFAULT current_date - 1', replace => true);
SELECT batch.add_step('settle', 'import',
  reader     => batch.csv_reader(:'scratch' || '/tx_{day:YYYYMMDD}.csv', columns => 'id bigint, amount numeric, currency text'),
  checks     => ARRAY['amount >= 0', 'currency IN (SELECT currency FROM fx)'],
  processor  => $$SELECT id, amount * fx.rate AS amount, params.day AS day
                  FROM items JOIN fx USING (currency) WHERE amount <> 0$$,
  writer     => batch.table_writer('ledger'),
  skip_limit => 10);
SELECT batch.add_tasklet('settle', 'total',
  $$INSERT INTO daily_total SELECT day, sum(amount) FROM ledger WHERE day = params.day GROUP BY day$$);
COMMIT;
CALL batch.run('settle', '{"day": "2027-01-01"}');

SELECT is(rows_of('ledger'), '(1,10,2027-01-01) (2,4.0,2027-01-01)', 'settle fills the ledger');
SELECT is(rows_of('daily_total'), '(2027-01-01,14.0)', 'settle totals it');
SELECT is(skips('settle'), '5:process:23514 6:process:23514 7:read:22P02 8:write:23505',
	'settle skips in every phase');

CALL attempt('settle', '{"day": "2027-01-02"}');
SELECT is(outcome('settle'), 'FAILED 58P01', 'a day with no file fails');
SELECT put('tx_20270102.csv', E'id,amount,currency\n7,2,USD\n') \gset
CALL batch.run('settle', '{"day": "2027-01-02"}');
SELECT is(rows_of('daily_total'), '(2027-01-01,14.0) (2027-01-02,1.0)', 'the same call resumes it');

-- Steps in sequence

CREATE PROCEDURE define_steps(job text, VARIADIC commands text[]) LANGUAGE sql AS $$
	SELECT batch.create_job(job, replace => true);
	SELECT batch.add_tasklet(job, chr(96 + n::int), command)
	FROM unnest(commands) WITH ORDINALITY c(command, n);
$$;

CALL define_steps('three', $$INSERT INTO log VALUES ('a')$$,
	$$INSERT INTO log VALUES ('b'); SELECT 1 / d FROM divisor$$, $$INSERT INTO log VALUES ('c')$$);
CALL attempt('three');
SELECT batch.last_execution() AS first \gset
SELECT is(path_taken('three'), 'a:COMPLETED b:FAILED', 'a failed step fails the job');
SELECT is(rows_of('log'), '(a)', 'a failed tasklet keeps none of its statements');

UPDATE divisor SET d = 1;
SELECT batch.restart(:first) AS second \gset
CALL batch.wait(:second);
SELECT is(path_taken('three'), 'b:COMPLETED c:COMPLETED', 'a restart begins at the failed step');
SELECT is(rows_of('log'), '(a) (b) (c)', 'each step has had its effect once');
SELECT results_eq(
	$$SELECT job_execution_id::int, run_id::int, status FROM batch.job_execution
	  WHERE job_name = 'three' ORDER BY 1$$,
	format($$VALUES (%s, 1, 'FAILED'), (%s, 1, 'COMPLETED')$$, :first, :second),
	'a restart is a new execution of the same instance');
SELECT throws_ok(format('SELECT batch.restart(%s)', :first), '55000', NULL,
	'an old failure of a completed instance cannot be restarted');

TRUNCATE log;
CALL define_steps('mended', $$INSERT INTO log VALUES ('a')$$, 'SELECT 1 / 0');
CALL attempt('mended');
CALL define_steps('mended', $$INSERT INTO log VALUES ('new a')$$, $$INSERT INTO log VALUES ('new b')$$);
CALL batch.run('mended');
SELECT bag_eq('TABLE log', ARRAY['a', 'new b'],
	'after replace, a restart takes the new definition and completed steps stand');
SELECT is(count(*), 2::bigint, 'replace keeps the history') FROM batch.history WHERE job_name = 'mended';

TRUNCATE log;
CALL define_steps('deployed', 'SELECT gate()', $$INSERT INTO log VALUES ('old')$$);
CALL close_gate();
SELECT batch.start('deployed') \gset
CALL await_gate();
CALL define_steps('deployed', 'SELECT 1', $$INSERT INTO log VALUES ('new')$$);
CALL open_gate();
CALL batch.wait('deployed');
SELECT is(rows_of('log'), '(old)', 'a running execution keeps its definition');

TRUNCATE log;
CALL define_steps('abandoned', $$INSERT INTO log VALUES ('a')$$, 'SELECT 1 / 0');
CALL attempt('abandoned');
SELECT batch.abandon('abandoned');
SELECT is((latest('abandoned')).status, 'ABANDONED', 'abandon marks the execution');
CALL attempt('abandoned');
SELECT is(rows_of('log'), '(a) (a)', 'the next launch starts afresh');

-- Tasklets

TRUNCATE log;
CREATE PROCEDURE note(entry text) LANGUAGE sql AS 'INSERT INTO log VALUES (entry)';
SELECT batch.create_job('kinds', parameters => 'word text');
SELECT batch.add_tasklet('kinds', 'ddl', $$
	CREATE TABLE made AS SELECT params.word;
	ALTER TABLE made ADD n int DEFAULT 1;
	CREATE INDEX ON made (n);
	UPDATE made SET n = n + 1;
	MERGE INTO made USING (SELECT) s ON word = params.word WHEN MATCHED THEN UPDATE SET n = n * 10;
$$);
SELECT batch.add_tasklet('kinds', 'call', 'CALL note(params.word)');
SELECT batch.add_tasklet('kinds', 'do', $t$DO $$ BEGIN
	INSERT INTO log VALUES (batch.parameters()), (batch.execution_id());
END $$$t$);
CALL batch.run('kinds', '{"word": "w"}');
SELECT is(rows_of('made'), '(w,20)', 'each statement sees the work of those before it');
SELECT bag_eq('TABLE log', ARRAY['w', '{"word": "w"}', batch.last_execution()::text],
	'CALL takes parameters, and DO can ask for them and for the execution');

CREATE PROCEDURE commits() LANGUAGE plpgsql AS $$ BEGIN INSERT INTO log VALUES ('x'); COMMIT; END $$;
TRUNCATE log;
CALL define_steps('commits', 'CALL commits()');
CALL attempt('commits');
SELECT is(outcome('commits') || rows_of('log'), 'FAILED 2D000', 'a procedure cannot commit for a tasklet');
CALL define_steps('vacuums', 'VACUUM log');
CALL attempt('vacuums');
SELECT is(outcome('vacuums'), 'FAILED 25001', 'VACUUM cannot run in the tasklet''s transaction');

CREATE TABLE deferred (id int UNIQUE DEFERRABLE INITIALLY DEFERRED);
CALL define_steps('defers', 'INSERT INTO deferred VALUES (1), (1)');
CALL attempt('defers');
SELECT is(outcome('defers') || ' ' || path_taken('defers'), 'FAILED 23505 a:FAILED',
	'a deferred constraint fails its tasklet');

CALL define_steps('session', $$SET work_mem = '77MB'; CREATE TEMP TABLE leftover ()$$,
	$$INSERT INTO log SELECT current_setting('work_mem') <> '77MB' AND to_regclass('leftover') IS NULL$$);
CALL batch.run('session');
SELECT is(rows_of('log'), '(true)', 'a step inherits nothing from the session of the last');

CALL define_steps('by_name', 'INSERT INTO swapped VALUES (1)');
CREATE TABLE swapped (n int);
CALL batch.run('by_name');
ALTER TABLE swapped RENAME TO swapped_out;
CREATE TABLE swapped (n int);
CALL batch.run('by_name');
SELECT is(rows_of('swapped_out') || rows_of('swapped'), '(1)(1)', 'tables are resolved at each run');

-- A launch is part of the caller's transaction

TRUNCATE log;
SELECT batch.create_job('echo', parameters => 'word text');
SELECT batch.add_tasklet('echo', 'echo', 'CALL note(params.word)');
BEGIN;
SELECT batch.start('echo', '{"word": "rolled back"}') \gset
ROLLBACK;
BEGIN;
SELECT batch.start('echo', '{"word": "before"}') \gset
SAVEPOINT undone;
SELECT batch.start('echo', '{"word": "undone"}') \gset
ROLLBACK TO undone;
SAVEPOINT kept;
SELECT batch.start('echo', '{"word": "released"}') \gset
RELEASE kept;
COMMIT;
CALL await_idle();
SELECT is(rows_of('log'), '(before) (released)', 'only launches that commit are run');
SELECT is(count(*), 2::bigint, 'the others leave no history') FROM batch.history WHERE job_name = 'echo';
SELECT is(batch.last_execution(), :start::bigint, 'last_execution is this connection''s last launch');
SELECT is(batch.last_execution('three'), :second::bigint, 'or the named job''s');

BEGIN;
CREATE TABLE fresh AS SELECT 1 AS n;
CALL define_steps('together', 'UPDATE fresh SET n = 2');
SELECT batch.start('together') \gset
COMMIT;
CALL batch.wait('together');
SELECT is(rows_of('fresh'), '(2)', 'a job sees what the launching transaction did');

TRUNCATE log;
CALL define_steps('parent', $$SELECT batch.start('echo', '{"word": "child"}')$$);
CALL attempt('parent');
SELECT is(rows_of('log'), '(child)', 'a job can start another');

-- max_running

SELECT batch.create_job('turns', parameters => 'n int', max_running => 2);
SELECT batch.add_tasklet('turns', 'gate', 'SELECT gate()');
CALL close_gate();
SELECT count(batch.start('turns', jsonb_build_object('n', n))) FROM generate_series(1, 4) n \gset
CALL await_gate(2);

-- A later launch of another job shows that the queue has been looked at.
CALL batch.run('by_name');
SELECT results_eq($$SELECT status FROM batch.history WHERE job_name = 'turns' ORDER BY job_execution_id$$,
	ARRAY['STARTED', 'STARTED', 'STARTING', 'STARTING'], 'launches past max_running wait their turn');
SELECT throws_ok($$SELECT batch.start('turns', '{"n": 1}')$$, '55006', NULL,
	'a running instance cannot be launched');
SELECT throws_ok($$SELECT batch.drop_job('turns')$$, '55006', NULL, 'a running job cannot be dropped');
SELECT batch.stop('turns');
SELECT is((latest('turns')).status, 'STOPPED', 'a queued execution stops at once');
CALL open_gate();
CALL await_idle();
SELECT results_eq($$SELECT status FROM batch.history WHERE job_name = 'turns' ORDER BY job_execution_id$$,
	ARRAY['COMPLETED', 'COMPLETED', 'COMPLETED', 'STOPPED'], 'the other has its turn');
SELECT is_empty($$SELECT * FROM steps('turns')$$, 'the stopped one ran no step');
CALL batch.run('turns', '{"n": 4}');
SELECT is(outcome('turns'), 'COMPLETED', 'and can be resumed');

-- Waiting and stopping.  These jobs halt in the middle of their second chunk.

\set halting '$$chunk_size => 2, processor => ''SELECT * FROM items WHERE id <> 4 OR gate()''$$'

CALL define_load('graceful', records(6), :halting);
SELECT batch.add_tasklet('graceful', 'after', 'SELECT 1');
CALL close_gate();
SELECT batch.start('graceful') \gset
CALL await_gate();
SELECT is(rows_of('graceful'), '(1,1) (2,1)', 'a chunk is visible once it commits');

\set ON_ERROR_STOP off
CALL batch.wait('graceful', timeout => '10 ms');
SELECT alike(:'LAST_ERROR_MESSAGE'::text, 'timed out waiting%', 'wait gives up at its timeout');
SET statement_timeout = '100ms';
CALL batch.wait('graceful');
RESET statement_timeout;
\set ON_ERROR_STOP on
SELECT is(:'LAST_ERROR_SQLSTATE'::text, '57014', 'wait can be cancelled');

BEGIN;
SELECT batch.stop('graceful', immediate => true);
ROLLBACK;
SELECT is((latest('graceful')).status, 'STARTED', 'neither stops the job, nor does a stop that is rolled back');

SELECT batch.stop('graceful');
SELECT is((latest('graceful')).status, 'STOPPING', 'stop lets the chunk go on');
CALL open_gate();
CALL await_idle();
SELECT is(path_taken('graceful'), 'load:STOPPED', 'and no more');
SELECT is(rows_of('graceful'), '(1,1) (2,1) (3,1) (4,1)', 'that chunk is committed');
SELECT batch.restart('graceful') \gset
CALL batch.wait('graceful');
SELECT is(path_taken('graceful'), 'load:COMPLETED after:COMPLETED', 'a stopped job can be restarted');
SELECT is(count(*), 6::bigint, 'from its checkpoint') FROM graceful;

CALL define_load('at_once', records(6), :halting || ', skip_limit => -1');
CALL close_gate();
SELECT batch.start('at_once') \gset
CALL await_gate();
SELECT batch.stop('at_once');
SELECT batch.stop('at_once', immediate => true);
CALL await_idle();
SELECT is(outcome('at_once'), 'STOPPED', 'an immediate stop does not wait for the chunk');
SELECT is(rows_of('at_once') || skips('at_once'), '(1,1) (2,1)', 'it rolls it back, and blames no item');
CALL open_gate();
CALL batch.run('at_once');
SELECT is(counts('at_once'), '4 read, 4 written, 0 filtered, skipped 0+0+0', 'a launch resumes it');

CALL define_steps('between', 'SELECT gate()', 'SELECT 1');
CALL close_gate();
SELECT batch.start('between') \gset
CALL await_gate();
SELECT batch.stop('between');
CALL open_gate();
CALL await_idle();
SELECT is(outcome('between'), 'STOPPED', 'a stop during a tasklet ends the job after it');
CALL batch.run('between');
SELECT is(path_taken('between'), 'b:COMPLETED', 'and that tasklet stands');

-- The job cancels its caller, who is certain to be waiting by then.
CALL define_steps('cancelled', format('SELECT pg_cancel_backend(%s); SELECT gate()', pg_backend_pid()));
CALL close_gate();
\set ON_ERROR_STOP off
CALL batch.run('cancelled');
\set ON_ERROR_STOP on
SELECT is(:'SQLSTATE'::text, '57014', 'run can be cancelled');
CALL await_idle();
SELECT is(outcome('cancelled'), 'STOPPED', 'which stops the job');
CALL open_gate();

-- drop_job

SELECT batch.drop_job('settle');
SELECT is_empty($$SELECT job_name FROM batch.history WHERE job_name = 'settle'$$, 'drop_job removes the history');
SELECT count(batch.drop_job(name)) FROM batch_catalog.job \gset
SELECT is_empty(format('TABLE %s', oid::regclass), format('and leaves nothing in %s', relname))
FROM pg_class WHERE relnamespace = 'batch_catalog'::regnamespace AND relkind = 'r' ORDER BY relname;

SELECT * FROM finish();
