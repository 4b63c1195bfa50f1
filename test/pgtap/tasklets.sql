-- Tasklets that repeat or run outside a transaction, throttles, and a job's timeout.
\ir include/steps.sql
SELECT no_plan();

CREATE PROCEDURE attempt_tasklet(job text, command text, options text) LANGUAGE plpgsql AS $$
BEGIN
	CALL define_command('tasklet', job, command, options);
	CALL attempt(job);
END $$;

-- repeat

CALL fill('backlog', 10);
CREATE TABLE log (transaction bigint DEFAULT txid_current());
\set trim 'DELETE FROM backlog WHERE id IN (SELECT id FROM backlog ORDER BY id LIMIT 3)'
CALL attempt_tasklet('trim', 'INSERT INTO log DEFAULT VALUES; ' || :'trim', 'repeat => true');
SELECT is(rows_of('backlog') || counts('trim'), '10 read, 10 written, 0 filtered, skipped 0+0+0',
	'a tasklet repeats until its last statement touches no row');
SELECT is(listing('SELECT count(DISTINCT transaction) FROM log'), '(5)', 'in a transaction each time');

CREATE SEQUENCE turn;
CREATE PROCEDURE take_turn(INOUT again bool) LANGUAGE sql AS $$SELECT nextval('turn') < 3$$;
CREATE TABLE verdict (command text, have text);
DO $$
DECLARE
	command text;
BEGIN
	FOREACH command IN ARRAY ARRAY[
		$c$SELECT nextval('turn') < 3$c$, $c$SELECT 3 - nextval('turn')$c$, $c$SELECT (3 - nextval('turn'))::int$c$,
		$c$SELECT (3 - nextval('turn'))::smallint$c$, $c$SELECT nullif(nextval('turn'), 3)$c$,
		$c$SELECT false, 0 WHERE nextval('turn') < 3$c$, 'CALL take_turn(NULL)']
	LOOP
		ALTER SEQUENCE turn RESTART MAXVALUE 5;
		CALL attempt_tasklet('turns', command, 'repeat => true');
		INSERT INTO verdict VALUES (command, outcome('turns') || chunks('turns'));
	END LOOP;
END $$;
SELECT is(have, 'COMPLETED3', 'it ends at the third turn of ' || command) FROM verdict;

INSERT INTO backlog SELECT generate_series(1, 10), 0;
CREATE TABLE pin (id int REFERENCES backlog);
INSERT INTO pin VALUES (8);
CALL attempt_tasklet('pinned', :'trim', 'repeat => true');
SELECT is(outcome('pinned') || listing('SELECT min(id) FROM backlog'), 'FAILED 23503(7)', 'a failure keeps earlier turns');
DROP TABLE pin;
CALL attempt('pinned');
SELECT is(counts('pinned'), '4 read, 4 written, 0 filtered, skipped 0+0+0', 'and a restart does the rest');

-- transaction => false

TRUNCATE log;
CALL fill('indexed', 3);
CREATE PROCEDURE commit_twice() LANGUAGE plpgsql
AS 'BEGIN INSERT INTO log DEFAULT VALUES; COMMIT; INSERT INTO log DEFAULT VALUES; END';
\set upkeep 'VACUUM indexed; CREATE INDEX CONCURRENTLY ON indexed (n); CALL commit_twice(); DO ''BEGIN COMMIT; END'''
CALL attempt_tasklet('upkeep', :'upkeep', 'transaction => false');
SELECT is(outcome('upkeep'), 'COMPLETED', 'statements may commit by themselves');
SELECT is(listing($$SELECT indisvalid FROM pg_index WHERE indexrelid = 'indexed_n_idx'::regclass$$)
	|| listing('SELECT count(DISTINCT transaction) FROM log'), '(t)(2)', 'and have done their work');
CALL attempt_tasklet('bound', 'VACUUM indexed', NULL);
SELECT is(outcome('bound'), 'FAILED 25001', 'which they cannot by default');

CREATE TABLE note (what text);
\set series 'SET work_mem = 77; INSERT INTO note VALUES (''first''); INSERT INTO note SELECT current_setting(''work_mem'') FROM missing'
CALL attempt_tasklet('series', :'series', 'transaction => false');
SELECT is(outcome('series') || rows_of('note'), 'FAILED 42P01(first)', 'a failure keeps the earlier statements');
CREATE TABLE missing AS SELECT 1;
CALL attempt('series');
SELECT is(rows_of('note'), '(77kB) (first)', 'a restart repeats only those that set up the session');

TRUNCATE note;
SELECT batch.create_job('late', parameters => 'what text') \gset
SELECT batch.add_tasklet('late', 'write', 'INSERT INTO note VALUES (params.what)', transaction => false) \gset
CALL attempt('late', '{"what": "bound"}');
SELECT is(rows_of('note'), '(bound)', 'they take parameters');

-- Throttles.  A job can be slower than a rate, so only that it is no faster is tested.

CALL fill('paced', 60);
CREATE TABLE copied (id int, n int);
CALL define_command('dml_step', 'changing', 'UPDATE paced SET n = 1', 'max_rows_per_second => 100');
CALL define_step('copying', batch.table_reader('paced'), batch.table_writer('copied'), 'max_rows_per_second => 100');
INSERT INTO backlog SELECT generate_series(1, 30), 0;
CALL define_command('tasklet', 'trimming', :'trim', 'repeat => true, max_rows_per_second => 100');
SELECT count(batch.start(job)) FROM unnest('{changing,copying,trimming}'::text[]) job \gset
CALL await_idle();
SELECT ok(status = 'COMPLETED' AND duration >= '0.29 s', 'max_rows_per_second slows ' || job_name)
FROM batch.history WHERE job_name LIKE '%ing';

CREATE TABLE brake AS SELECT true AS is_on;
CREATE SEQUENCE asked;
CALL define_command('dml_step', 'braked', 'UPDATE paced SET n = 2',
	$$pause_when => 'nextval(''asked'') > 0 AND (SELECT is_on FROM brake)'$$);
SELECT batch.start('braked') \gset
CALL await('last_value > 1 FROM asked');
SELECT is(chunks('braked'), 0, 'nothing is done while pause_when holds');
CALL await($$backend_xmin IS NULL AND xact_start IS NULL FROM pg_stat_activity WHERE backend_type = 'batch worker'$$);
UPDATE brake SET is_on = NULL;
CALL await_idle();
SELECT is(listing('SELECT DISTINCT n FROM paced'), '(2)', 'and all once it does not');

CALL attempt_dml('unjudged', 'UPDATE paced SET n = 3', $$pause_when => '(SELECT 1 / (n - 2) > 0 FROM paced LIMIT 1)'$$);
SELECT is(outcome('unjudged') || chunks('unjudged'), 'FAILED 220120', 'an error in it fails the step');

CREATE FUNCTION hours(start int, finish int, zone text) RETURNS text
RETURN format('%s-%s', to_char(now() AT TIME ZONE zone + start * interval '1 hour', 'HH24:MI'),
	to_char(now() AT TIME ZONE zone + finish * interval '1 hour', 'HH24:MI'));

-- One of each two windows passes midnight, whatever the time is.
CREATE PROCEDURE attempt_between(job text, hours text, timeout interval = NULL) LANGUAGE plpgsql AS $$
BEGIN
	PERFORM batch.create_job(job, timeout => timeout, replace => true);
	PERFORM batch.add_tasklet(job, 'note', format('INSERT INTO note VALUES (%L)', job), run_between => hours);
	CALL attempt(job);
END $$;

TRUNCATE note;
SET TimeZone = 'America/Lima';
CALL attempt_between('inside', hours(-1, 1, 'Asia/Tokyo') || ' Asia/Tokyo');
CALL attempt_between('around', hours(2, 1, 'America/Lima'));
CALL attempt_between('before', hours(1, 2, 'Asia/Tokyo') || ' Asia/Tokyo', '100 ms');
CALL attempt_between('between', hours(1, -1, 'America/Lima'), '100 ms');
SELECT is(rows_of('note'), '(around) (inside)', 'a step runs only between its hours, in their zone or the job''s');
SELECT is(outcome('before'), 'STOPPED 57014', 'a timeout ends a pause');

CALL define_command('dml_step', 'crawling', 'UPDATE paced SET n = 4', 'max_rows_per_second => 0.001');
SELECT batch.start('crawling') \gset
CALL await($$chunks('crawling') = 1$$);
SELECT batch.stop('crawling') \gset
CALL await_idle();
SELECT is(outcome('crawling') || counts('crawling'), 'STOPPED1 read, 1 written, 0 filtered, skipped 0+0+0', 'so does a stop');

-- timeout

CREATE PROCEDURE define_budget(timeout interval) LANGUAGE sql AS $$
	SELECT batch.create_job('budget', timeout => timeout, replace => true);
	SELECT batch.add_dml_step('budget', 'add', 'UPDATE paced SET n = n + CASE WHEN id <> 25 OR gate() THEN 1 END',
		chunk_size => 10);
$$;
UPDATE paced SET n = 0;
CALL define_budget('1 s');
CALL close_gate();
CALL attempt('budget');
SELECT is((latest('budget')).message, 'job "budget" was stopped at its timeout', 'a job stops at its timeout');
SELECT ok((latest('budget')).can_resume AND NOT EXISTS (SELECT FROM paced WHERE id > 20 AND n > 0),
	'with its last chunk rolled back');
CALL open_gate();
CALL define_budget('1 hour');
CALL attempt('budget');
SELECT is(listing('SELECT DISTINCT n FROM paced'), '(1)', 'and the next launch goes on from there');

SELECT * FROM finish();
