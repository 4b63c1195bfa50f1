-- Listeners: when each fires, what it sees, and what becomes of its work and its errors.
\ir include/flows.sql
SELECT no_plan();
SET client_min_messages = error;

CREATE TABLE log (id serial, entry text);
CREATE FUNCTION listen(job text, event text, entry text = $$''$$) RETURNS void
RETURN batch.add_listener(job, event, format('INSERT INTO log (entry) SELECT concat(%L, %s)', event, entry));

-- Returns the log, and empties it.
CREATE FUNCTION heard() RETURNS text LANGUAGE sql
AS $$WITH old AS (DELETE FROM log RETURNING *) SELECT coalesce(string_agg(entry, ' ' ORDER BY id), '') FROM old$$;

\set ids '$$(SELECT array_agg(id) FROM items)$$'

CALL define_load('plain', '1,1 2,2 3,3', $$chunk_size => 2, processor => 'SELECT id * 10 AS id FROM items WHERE id <> 2'$$);
SELECT count(listen('plain', event, CASE WHEN event ~ 'job|step' THEN $$':', event.status$$
										 WHEN event = 'before_read' THEN $$''$$ ELSE :ids END))
FROM unnest('{before_, after_}'::text[]) prefix, unnest('{job, step, chunk, read, process, write}'::text[]) noun,
	concat(prefix, noun) event \gset
CALL attempt('plain');
SELECT is(heard(), 'before_job:STARTED before_step:STARTED '
	'before_read before_chunk{1,2} after_read{1,2} before_process{1,2} after_process{10} before_write{10} after_write{10} after_chunk{1,2} '
	'before_read before_chunk{3} after_read{3} before_process{3} after_process{30} before_write{30} after_write{30} after_chunk{3} '
	'after_step:COMPLETED after_job:COMPLETED', 'the events of a job, in order, with their items');

SELECT throws_ok(format('SELECT batch.add_listener(''plain'', %s)', arguments), code, NULL, arguments)
FROM (VALUES ($$'on_error', 'SELECT 1'$$, '22023'), ($$'after_job', 'SELECT 1', 'load'$$, '22023'),
	($$'skip', 'SELECT 1', 'nope'$$, '42704'), ($$'skip', 'SELEC 1'$$, '42601'),
	($$'after_job', 'SELECT event.read_count'$$, '42P02'), ($$'after_chunk', 'SELECT params.nope FROM items'$$, '42P02')) v(arguments, code);

SELECT define_flow('scoped', 'a', 'SELECT 1', 'b', 'SELECT 1', parameters => 'n int DEFAULT 7'),
	batch.add_listener('scoped', 'after_step', 'INSERT INTO log (entry) VALUES (params.n + 1)', 'b'),
	listen('scoped', 'after_step', $$':', event.step_name$$) \gset
CALL attempt('scoped');
SELECT is(heard(), 'after_step:a 8 after_step:b', 'a listener may be for one step; they run in the order added');

-- Skips.  The search for a bad item runs others again, but each is heard once.

CALL define_load('skips', '1,1 2,x 3,0 1,1 5,5 6,6', $$skip_limit => 3, processor => 'SELECT id, 1 / n AS n FROM items'$$);
SELECT count(listen('skips', event, $$':', event.line, ':', event.sqlstate, (SELECT array_agg(id) FROM items)$$))
FROM unnest('{read_error, process_error, write_error}'::text[]) event \gset
SELECT listen('skips', 'skip', $$':', event.phase, ':', event.raw$$), listen('skips', 'chunk_error'),
	listen('skips', 'after_step', $$':', event.exit_code, ':', event.write_count$$) \gset
CREATE TABLE seen (event text, id int);
SELECT count(batch.add_listener('skips', event, format('INSERT INTO seen SELECT %L, id FROM items', event)))
FROM unnest('{after_read, after_write, after_chunk}'::text[]) event \gset
CALL attempt('skips');
SELECT is(heard(), 'read_error:3:22P02 skip:read:2,x process_error:4:22012{3} skip:process:3,0 '
	'write_error:5:23505{1} skip:write:1,1 after_step:COMPLETED WITH SKIPS:3', 'each skipped item is heard');
SELECT is(listing('SELECT event, string_agg(id::text, '''' ORDER BY id) FROM seen GROUP BY 1 ORDER BY 1'),
	'(after_chunk,156) (after_read,11356) (after_write,156)', 'what a chunk''s listeners write commits once');

-- Failures

CALL define_load('fails', '1,1 2,2 3,3 1,1', 'chunk_size => 2');
SELECT listen('fails', 'before_chunk', :ids), listen('fails', 'write_error', $$':', event.item$$),
	listen('fails', 'chunk_error', $$':', event.sqlstate$$), listen('fails', 'after_step', $$':', event.status, ':', event.read_count$$),
	listen('fails', 'after_job', $$':', event.status, ':', left(event.message, 13)$$) \gset
CALL attempt('fails');
SELECT is(heard(), 'before_chunk{1,2} write_error:{"n": 1, "id": 1} chunk_error:23505 after_step:FAILED:2 after_job:FAILED:duplicate key',
	'what error listeners write outlives the rollback');

CREATE SEQUENCE attempts;
CREATE FUNCTION flaky() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	IF nextval('attempts') < 3 THEN RAISE serialization_failure; END IF;
END $$;
CALL define_command('tasklet', 'retried', 'SELECT flaky()', $$backoff => '0'$$);
SELECT listen('retried', 'retry', $$':', event.sqlstate, ':', event.retry_count$$), listen('retried', 'before_chunk') \gset
CALL attempt('retried');
SELECT is(heard(), 'retry:40001:1 retry:40001:2 before_chunk', 'each retry is heard');

CREATE TABLE verdict (event text, expected text, have text);
INSERT INTO verdict SELECT event, 'load:FAILED = FAILED 22012 0'
FROM unnest('{before_step, before_read, after_read, before_chunk, before_process, after_process, before_write,
	after_write, read_error, skip, after_chunk, after_step}'::text[]) event;
INSERT INTO verdict VALUES ('before_job', '= FAILED 22012 0'), ('after_job', 'load:COMPLETED WITH SKIPS = FAILED 22012 1');
DO $$
DECLARE
	job text;
BEGIN
	FOR job IN SELECT event FROM verdict LOOP
		CALL define_load(job, '1,1 2,x', $o$skip_limit => 9, processor => 'TABLE items'$o$);
		PERFORM batch.add_listener(job, job, 'SELECT 1 / 0');
		CALL attempt(job);
		UPDATE verdict SET have = concat_ws(' ', flow(job), (latest(job)).sqlstate, (latest(job)).write_count) WHERE event = job;
	END LOOP;
END $$;
SELECT is(have, expected, format('an error in %s fails the job, and skips nothing', event)) FROM verdict;

CALL define_load('after_job', '1,1 2,x');
CALL attempt('after_job');
SELECT is(flow('after_job'), '= COMPLETED:COMPLETED WITH SKIPS', 'a restart after a failure in after_job runs no step again');

CALL define_load('hidden', '1,x');
SELECT count(batch.add_listener('hidden', event, 'SELECT 1 / 0'))
FROM unnest('{read_error, chunk_error, after_step, after_job}'::text[]) event \gset
CALL attempt('hidden');
SELECT is(outcome('hidden') || (SELECT sqlstate FROM steps('hidden')), 'FAILED 22P0222P02', 'a listener''s error hides no earlier one');

SELECT define_flow('chosen', 'a', 'SELECT 1', 'b', 'SELECT 1'), batch.add_transition('chosen', 'a', 'EMPTY', end_status => 'COMPLETED'),
	batch.add_listener('chosen', 'after_step', $$SELECT batch.set_exit_code('EMPTY') WHERE event.read_count = 0$$) \gset
CALL attempt('chosen');
SELECT is(flow('chosen'), 'a:EMPTY = COMPLETED', 'after_step can choose the exit code');

-- after_job fires however the job ends.

SELECT define_flow('ends', 'wait', 'SELECT gate()', parameters => 'n int DEFAULT 0'),
	listen('ends', 'after_job', $$':', params.n, ':', event.status, ':', current_user = session_user$$) \gset
CREATE PROCEDURE await_heard(count int) LANGUAGE plpgsql AS $$
BEGIN
	CALL await(format('count(*) = %s FROM log', count));
END $$;
CALL start_to_gate('ends');
SELECT batch.start('ends', '{"n": 1}') AS queued \gset
SELECT batch.stop(:queued) \gset
CALL await_heard(1);
SELECT is(heard(), 'after_job:1:STOPPED:t', 'after a stop in the queue');
SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted \gset
CALL await_heard(1);
SELECT is(heard(), 'after_job:0:STOPPED:t', 'after its worker was terminated');
CALL open_gate();
CALL stop_at_gate('ends');
SELECT is(heard(), 'after_job:0:STOPPED:t', 'after an immediate stop');
SELECT batch.create_job('late', timeout => '50 ms'), batch.add_tasklet('late', 'sleep', 'SELECT pg_sleep(600)'),
	listen('late', 'after_step', $$':', event.status$$), listen('late', 'after_job', $$':', event.sqlstate$$) \gset
CALL attempt('late');
SELECT alike(heard(), '%after_job:57014', 'and at its timeout');

SELECT * FROM finish();
