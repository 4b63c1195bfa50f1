--
-- Launching, waiting, stopping and restarting
--
\pset tuples_only on
\pset format unaligned

-- Messages name executions, so number them from 1 whichever tests ran before.
DROP EXTENSION batch;
CREATE EXTENSION batch;

CREATE DOMAIN positive AS int CHECK (VALUE > 0);
SELECT batch.create_job('job', parameters => 'n int NOT NULL, size positive DEFAULT 1',
                        non_identifying => '{size}');
SELECT batch.start('missing');
SELECT batch.start(NULL);
SELECT batch.start('job', '{"n": 1}');
SELECT batch.add_tasklet('job', 'divide', 'SELECT 1 / (params.n - params.size)');

-- parameters
SELECT batch.start('job');
SELECT batch.start('job', '{"n": null}');
SELECT batch.start('job', '{"n": "one"}');
SELECT batch.start('job', '{"n": 2, "size": 0}');
SELECT batch.start('job', '{"n": 2, "szie": 1}');
SELECT batch.start('job', '[2]');
SELECT batch.start('job', '{"n": 2}', if_complete => 'again');

-- nothing has run yet
SELECT batch.last_execution() IS NULL, batch.last_execution('job') IS NULL;
SELECT batch.last_execution('missing');
CALL batch.wait('job');
CALL batch.wait(1);
SELECT batch.stop('job');
SELECT batch.restart(1);
SELECT batch.abandon('missing');
SELECT batch.stop(NULL::bigint);

-- run and wait commit
BEGIN;
CALL batch.run('job', '{"n": 2}');
ROLLBACK;
BEGIN;
CALL batch.wait('job');
ROLLBACK;
\set SHOW_CONTEXT never
CREATE FUNCTION run_job() RETURNS void LANGUAGE plpgsql AS $$ BEGIN CALL batch.run('job', '{"n": 2}'); END $$;
SELECT run_job();
DROP FUNCTION run_job;
DO $$ BEGIN CALL batch.run('job', '{"n": 2}'); EXCEPTION WHEN division_by_zero THEN END $$;
\set SHOW_CONTEXT errors

-- a completed instance
CALL batch.run('job', '{"n": 2}');
CALL batch.wait('job');
CALL batch.run('job', '{"n": 2}');
CALL batch.run('job', '{"n": 2}', if_complete => 'skip');
SELECT batch.stop(1);
SELECT batch.restart(1);
SELECT batch.abandon(1);
DO $$ BEGIN CALL batch.run('job', '{"n": 2}', if_complete => 'rerun'); END $$;

-- a failure is the job's own error, with the way to resume
CALL batch.run('job', '{"n": 1}');
\echo :LAST_ERROR_SQLSTATE
CALL batch.wait('job');

-- a launch warns of other unfinished instances, but not of the one that it resumes
CALL batch.run('job', '{"n": 3, "size": 3}');
CALL batch.run('job', '{"n": 4}');
CALL batch.run('job', '{"n": 3, "size": 1}');
SELECT batch.abandon(3);
SELECT batch.abandon(3);
SELECT batch.restart(3);
CALL batch.wait(3);
CALL batch.run('job', '{"n": 5}');

-- a queued instance
BEGIN;
SELECT batch.start('job', '{"n": 6}');
\set ON_ERROR_ROLLBACK on
SELECT batch.start('job', '{"n": 6}');
SELECT batch.restart('job');
SELECT batch.abandon('job');
SELECT batch.drop_job('job');
\set ON_ERROR_ROLLBACK off
SELECT batch.stop('job');
COMMIT;
CALL batch.wait('job');

SELECT job_execution_id, job_instance_id, parameters, status, failed_step, sqlstate, can_resume
FROM batch.history ORDER BY 1;

-- a job that is not restartable
SELECT batch.create_job('once', parameters => 'n int DEFAULT 0', restartable => false);
SELECT batch.add_tasklet('once', 'divide', 'SELECT 1 / params.n');
CALL batch.run('once');
CALL batch.run('once');
SELECT batch.restart('once');

-- the job's notices and the fields of its error reach the caller
SELECT batch.create_job('talk', settings => '{client_min_messages=notice}');
SELECT batch.add_tasklet('talk', 'talk', $t$DO $$ BEGIN
    RAISE DEBUG 'too fine';
    RAISE NOTICE 'first';
    RAISE WARNING 'second' USING DETAIL = 'A detail.';
    RAISE 'last' USING ERRCODE = 'U0001', DETAIL = 'Its detail.', HINT = 'Its hint.';
END $$$t$);
CALL batch.run('talk');
\echo :LAST_ERROR_SQLSTATE

-- a job cannot wait for a job
SELECT batch.create_job('outer');
SELECT batch.add_tasklet('outer', 'run', $$CALL batch.run('talk')$$);
CALL batch.run('outer');

-- outside a job
SELECT batch.parameters() IS NULL, batch.execution_id() IS NULL;
SELECT batch.reject('100% wrong');
\echo :LAST_ERROR_SQLSTATE
SELECT batch.reject(NULL, NULL::int);

SELECT batch.drop_job(job) FROM unnest('{job, once, talk, outer}'::text[]) job;
DROP DOMAIN positive;
