-- Workers that die at awkward moments, and settings under which working ahead is unsafe.
\ir include/steps.sql

SELECT plan(8);

CREATE FUNCTION leader() RETURNS int
RETURN (SELECT pid FROM pg_stat_activity
		WHERE backend_type = 'batch worker' AND datname = current_database() ORDER BY backend_start LIMIT 1);

CREATE PROCEDURE signal(pid int, name text) LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('COPY (SELECT WHERE false) TO PROGRAM %L', format('kill -%s %s', name, pid));
END $$;

-- The leader finishes its partition once a helper is at the gate, and then waits for that one.
CREATE TABLE visit (partition_name text);
CREATE FUNCTION hold_helper() RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
	IF pg_backend_pid() = leader() THEN
		WHILE NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted) LOOP
			PERFORM pg_sleep(0.005);
		END LOOP;
		RETURN true;
	END IF;
	RETURN gate();
END $$;

CALL define_command('tasklet', 'held', 'INSERT INTO visit SELECT partition.name WHERE hold_helper()',
	'grid_size => 2, workers => 2');
CALL start_to_gate('held');
CALL await($$EXISTS (SELECT FROM visit)$$);
CALL await($$(SELECT wait_event = 'Extension' FROM pg_stat_activity WHERE pid = leader())$$);
SELECT pid AS helper FROM pg_locks WHERE locktype = 'advisory' AND NOT granted \gset
CALL signal(:helper, 'STOP');
SELECT pg_terminate_backend(leader()) \gset
SELECT pg_sleep(0.2) \gset
SELECT is(outcome('held'), 'STARTED', 'an execution does not end while a helper of its dead leader is at work');
CALL signal(:helper, 'CONT');
CALL await_idle();
CALL open_gate();
SELECT is(outcome('held'), 'STOPPED 57P01', 'a leader that is terminated as it waits for helpers ends STOPPED');
SELECT is((SELECT count(*) FROM visit), 1::bigint, 'and the helper has rolled back');

-- A server that shuts down may reach a helper first.  A recorded stop would not resume.
CALL define_command('tasklet', 'both', 'SELECT gate()', 'grid_size => 2, workers => 2');
CALL start_to_gate('both');
CALL await_gate(2);
SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted AND pid <> leader() \gset
CALL await_idle();
CALL open_gate();
SELECT is(outcome('both'), 'STOPPED 57P01', 'a helper that is terminated takes its leader with it');

CREATE OR REPLACE FUNCTION hold_helper() RETURNS bool RETURN true;
CALL attempt('held');
SELECT is(rows_of('visit'), '(partition0) (partition1)', 'a restart runs the partition that is left');

-- A snapshot from before its turn would show a chunk an old size of the output file.
CALL fill('number', 3000);
CALL attempt_step('snapshot', batch.table_reader('number'),
	batch.csv_writer(:'scratch' || '/snapshot.csv', header => false),
	$$processor => 'SELECT id FROM items WHERE id % 20 <> 0 OR pg_sleep(0.001) IS NOT NULL',
	  workers => 3, chunk_size => 20, settings => '{default_transaction_isolation=repeatable read}'$$);
SELECT is(outcome('snapshot'), 'COMPLETED', 'a step with workers completes under REPEATABLE READ');
SELECT is(md5(pg_read_file(:'scratch' || '/snapshot.csv', 0, 100000, true)),
	(SELECT md5(string_agg(id || E'\n', '' ORDER BY id)) FROM number), 'and its file has each row once');

-- An operator class needs no operator at all to keep an index in order.
CREATE OPERATOR CLASS only_equality FOR TYPE int USING btree AS OPERATOR 3 =, FUNCTION 1 btint4cmp(int, int);
CREATE TABLE unordered (id int, n int);
CREATE INDEX ON unordered (id only_equality);
CALL attempt_step('unordered', batch.table_reader('number'), batch.table_writer('unordered'));
SELECT is(outcome('unordered') || ' ' || (SELECT count(*) FROM unordered), 'COMPLETED 3000',
	'an index with no "less than" operator is filled');

SELECT * FROM finish();
