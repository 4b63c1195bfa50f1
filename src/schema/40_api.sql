
/*
 * The functions that users call.  None is SECURITY DEFINER: the library sees
 * the true caller, and changes user only to reach its own tables.  It takes
 * their arguments by name, and leaves out those that are NULL.
 */

-- Definitions

CREATE FUNCTION batch.create_job(
    job text, parameters text DEFAULT NULL, non_identifying text[] DEFAULT NULL,
    restartable boolean DEFAULT true, max_running integer DEFAULT 1, settings text[] DEFAULT NULL,
    description text DEFAULT NULL, replace boolean DEFAULT false, timeout interval DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'batch_create_job';
COMMENT ON FUNCTION batch.create_job IS 'define a job, with no steps yet';

CREATE FUNCTION batch.drop_job(job text, if_exists boolean DEFAULT false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'batch_drop_job';
COMMENT ON FUNCTION batch.drop_job IS 'remove a job and its history';

CREATE FUNCTION batch.add_transition(
    job text, step text, on_exit text, next_step text DEFAULT NULL, end_status text DEFAULT NULL,
    exit_code text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'batch_add_transition';
COMMENT ON FUNCTION batch.add_transition IS 'route a job on the exit code of one of its steps';

CREATE FUNCTION batch.add_listener(job text, event text, command text, step text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'batch_add_listener';
COMMENT ON FUNCTION batch.add_listener IS 'have SQL statements run at an event of a job';

-- Files

CREATE FUNCTION batch.files(pattern text)
RETURNS TABLE (name text, path text, size bigint, modified timestamptz)
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'batch_files';
COMMENT ON FUNCTION batch.files IS 'the files that a path with wildcards names, in order';

CREATE FUNCTION batch.csv_columns(path text)
RETURNS text[] LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'batch_csv_columns';
COMMENT ON FUNCTION batch.csv_columns IS 'the column names that a CSV file''s first row gives';

CREATE FUNCTION batch.forget_file(job text, path text)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'batch_forget_file';
COMMENT ON FUNCTION batch.forget_file IS 'drop a job''s record of a file, so that it is read anew';

-- Running

CREATE FUNCTION batch.start(job text, parameters jsonb DEFAULT NULL, if_complete text DEFAULT NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'batch_start';
COMMENT ON FUNCTION batch.start IS 'queue an execution when the caller commits';

CREATE PROCEDURE batch.run(job text, parameters jsonb DEFAULT NULL, if_complete text DEFAULT NULL)
LANGUAGE c AS 'MODULE_PATHNAME', 'batch_run';
COMMENT ON PROCEDURE batch.run IS 'start a job, commit, and wait for it to complete';

CREATE FUNCTION batch.test_run(
    job text, parameters jsonb DEFAULT NULL, step text DEFAULT NULL, chunk_size integer DEFAULT NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'batch_test_run';
COMMENT ON FUNCTION batch.test_run IS 'run a job in the caller''s transaction, for a test';

CREATE FUNCTION batch.last_execution(job text DEFAULT NULL)
RETURNS bigint LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'batch_last_execution';
COMMENT ON FUNCTION batch.last_execution IS
    'the latest execution of a job, or the last that this connection launched';

-- Each of these takes an execution's id, or a job's name for its latest one.
DO $$
DECLARE
    execution_type text;
BEGIN
    FOREACH execution_type IN ARRAY '{bigint, text}'::text[] LOOP
        EXECUTE format($ddl$
            CREATE PROCEDURE batch.wait(execution %1$s, timeout interval DEFAULT NULL)
            LANGUAGE c AS 'MODULE_PATHNAME', 'batch_wait';
            COMMENT ON PROCEDURE batch.wait(%1$s, interval) IS
                'wait for an execution to complete';

            CREATE FUNCTION batch.stop(execution %1$s, immediate boolean DEFAULT false)
            RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'batch_stop';
            COMMENT ON FUNCTION batch.stop(%1$s, boolean) IS
                'stop an execution after its current chunk, or at once';

            CREATE FUNCTION batch.restart(execution %1$s, from_step text DEFAULT NULL)
            RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'batch_restart';
            COMMENT ON FUNCTION batch.restart(%1$s, text) IS 'queue a failed or stopped instance';

            CREATE FUNCTION batch.replay(execution %1$s, step text DEFAULT NULL)
            RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'batch_replay';
            COMMENT ON FUNCTION batch.replay(%1$s, text) IS
                'queue a run of an instance''s skipped items through today''s definition';

            CREATE FUNCTION batch.tune(
                execution %1$s, chunk_size integer DEFAULT NULL, workers integer DEFAULT NULL,
                max_rows_per_second numeric DEFAULT NULL)
            RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'batch_tune';
            COMMENT ON FUNCTION batch.tune(%1$s, integer, integer, numeric) IS
                'change the options of a running execution''s steps';

            CREATE FUNCTION batch.abandon(execution %1$s)
            RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'batch_abandon';
            COMMENT ON FUNCTION batch.abandon(%1$s) IS 'give up a failed or stopped instance';
        $ddl$, execution_type);
    END LOOP;
END
$$;

-- Inside a job

CREATE FUNCTION batch.reject(reason text)
RETURNS boolean LANGUAGE c PARALLEL SAFE AS 'MODULE_PATHNAME', 'batch_reject';
COMMENT ON FUNCTION batch.reject(text) IS 'raise an error that skips the current item';

CREATE FUNCTION batch.reject(reason text, value anyelement)
RETURNS anyelement LANGUAGE c PARALLEL SAFE AS 'MODULE_PATHNAME', 'batch_reject';
COMMENT ON FUNCTION batch.reject(text, anyelement) IS
    'raise an error that skips the current item, as an expression of the value''s type';

CREATE FUNCTION batch.set_context(key text, value anycompatible, scope text DEFAULT 'step')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'batch_set_context';
COMMENT ON FUNCTION batch.set_context IS 'store a value, which commits with the current chunk';

CREATE FUNCTION batch.context(key text)
RETURNS text LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'batch_context';
COMMENT ON FUNCTION batch.context IS 'a value that the running step, or else its job, has stored';

CREATE FUNCTION batch.set_exit_code(code text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'batch_set_exit_code';
COMMENT ON FUNCTION batch.set_exit_code IS 'choose the exit code of the running step, if it completes';

CREATE FUNCTION batch.parameters()
RETURNS jsonb LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'batch_parameters';
COMMENT ON FUNCTION batch.parameters IS 'the running job''s parameters; NULL outside a job';

CREATE FUNCTION batch.execution_id()
RETURNS bigint LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'batch_execution_id';
COMMENT ON FUNCTION batch.execution_id IS 'the running execution''s id; NULL outside a job';
