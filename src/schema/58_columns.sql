
-- Many views share columns, so a comment with no view is for each that has none of its own.
DO $$
DECLARE
    described record;
BEGIN
    FOR described IN
        SELECT DISTINCT ON (c.relname, a.attname) c.relname, a.attname, v.comment
        FROM pg_catalog.pg_class c
        JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid
        JOIN (VALUES
    (NULL, 'job_name', 'the job''s name'),
    (NULL, 'step_name', 'the step''s name; for a partition, step:partition'),
    (NULL, 'job_instance_id', 'the id of the job instance'),
    (NULL, 'job_execution_id', 'the id of the job execution'),
    (NULL, 'step_execution_id', 'the id of the step execution'),
    (NULL, 'parent_id', 'for a partition, the step execution that it is part of'),
    (NULL, 'version', 'for Spring Batch''s queries; it never falls'),
    (NULL, 'run_id', 'numbers the instances that have the same parameters, from 1'),
    (NULL, 'parameters', 'the values of the job''s parameters'),
    (NULL, 'create_time', 'when it was queued or begun'),
    (NULL, 'start_time', 'when it began to run'),
    (NULL, 'end_time', 'when it ended; NULL until then'),
    (NULL, 'last_updated', 'when its row last changed'),
    (NULL, 'status', 'STARTING, STARTED, STOPPING, STOPPED, FAILED, COMPLETED or ABANDONED'),
    (NULL, 'exit_code', 'how it ended, as transitions see it'),
    (NULL, 'exit_message', 'the message of the error that ended it, or empty'),
    (NULL, 'sqlstate', 'the error''s code'),
    (NULL, 'message', 'the error''s message'),
    (NULL, 'detail', 'the error''s detail'),
    (NULL, 'context', 'the values stored with set_context'),
    (NULL, 'short_context', 'the context as text, cut at 2,500 characters'),
    (NULL, 'serialized_context', 'the whole context as text, if short_context is cut'),
    (NULL, 'read_count', 'items read, in committed chunks'),
    (NULL, 'write_count', 'rows written, in committed chunks'),
    (NULL, 'filter_count', 'items that a processor or on_conflict left out'),
    (NULL, 'skip_count', 'records skipped, in any phase'),
    (NULL, 'running', 'executions that run now'),
    (NULL, 'queued', 'executions that wait to begin'),

    ('job_instance', 'job_key', 'a hash of the parameters and the run_id'),
    ('job_instance', 'parameters', 'the values of the identifying parameters'),
    (NULL, 'replay_of', 'for a replay, the instance whose skipped items it reads'),
    ('job_execution', 'resumed_by', 'the instance''s next execution'),
    ('job_execution', 'parent_id', 'for a child job, the execution whose step ran it'),
    ('job_execution_params', 'parameter_name', 'the parameter''s name'),
    ('job_execution_params', 'parameter_type', 'its declared type'),
    ('job_execution_params', 'parameter_value', 'its value, as text'),
    ('job_execution_params', 'identifying', 'Y if it tells instances apart, else N'),

    ('step_execution', 'commit_count', 'committed chunks that held records'),
    ('step_execution', 'rollback_count', 'chunks whose whole transaction was rolled back'),
    ('step_execution', 'node', 'the server on which a partition ran; NULL for this one'),
    ('step_execution', 'retry_count', 'attempts that were repeated'),
    ('step_execution', 'read_skip_count', 'records skipped because they could not be read'),
    ('step_execution', 'process_skip_count', 'items skipped by a check or the processor'),
    ('step_execution', 'write_skip_count', 'items skipped because they could not be written'),
    ('step_execution', 'read_time', 'time spent reading, over all workers'),
    ('step_execution', 'process_time', 'time spent on checks and the processor, over all workers'),
    ('step_execution', 'write_time', 'time spent writing, over all workers'),

    ('skipped_item', 'id', 'the id of the skipped item'),
    ('skipped_item', 'phase', 'read, process or write'),
    ('skipped_item', 'source', 'the file or table that it came from'),
    ('skipped_item', 'line', 'the line of the file on which its record began'),
    ('skipped_item', 'raw', 'the record''s text'),
    ('skipped_item', 'raw_is_cut', 'true if raw is only the start of the record'),
    ('skipped_item', 'item', 'its columns, as they were read'),
    ('skipped_item', 'column_name', 'the column at fault, if that is known'),
    ('skipped_item', 'skipped_at', 'when it was skipped'),
    ('skipped_item', 'fatal', 'true if it failed its step, and so was not skipped'),
    ('skipped_item', 'replayed_by', 'the execution that wrote it, or found it corrected or removed'),

    ('history', 'duration', 'how long it ran, or has run so far'),
    ('history', 'failed_step', 'the step that failed it'),
    ('history', 'hint', 'the error''s hint'),
    ('history', 'context', 'where the error arose'),
    ('history', 'can_resume', 'true if restart would take it up'),

    ('progress', 'state', 'queued, running, waiting, paused or stopping'),
    ('progress', 'waiting_for', 'the throttle, lock, child job or worker that holds it up'),
    ('progress', 'bar', 'percent, drawn'),
    ('progress', 'percent', 'an estimate of how much of the input is done; NULL if there is none'),
    ('progress', 'rows_per_second', 'read_count over elapsed'),
    ('progress', 'elapsed', 'since the step execution began, or the execution was queued'),
    ('progress', 'time_left', 'an estimate, at the pace of this step execution so far'),
    ('progress', 'node', 'the server on which a partition runs; NULL for this one'),
    ('progress', 'pids', 'the processes that work on it'),

    ('job', 'owner', 'the role that it runs as'),
    ('job', 'description', 'for people'),
    ('job', 'parameters', 'its parameters, as a column list'),
    ('job', 'non_identifying', 'the parameters that do not tell instances apart'),
    ('job', 'restartable', 'true if a failed or stopped instance may resume'),
    ('job', 'max_running', 'how many of its executions may run at once'),
    ('job', 'timeout', 'how long an execution may run'),
    ('job', 'settings', 'the settings that it runs under'),
    ('job', 'step_count', 'the number of its steps'),
    ('job', 'schedule', 'its schedule in this database''s pg_cron'),
    ('job', 'schedule_time_zone', 'the time zone in which pg_cron reads the schedule'),
    ('job', 'schedule_is_active', 'false if its entry in pg_cron is switched off'),
    ('job', 'last_execution_id', 'its latest execution'),
    ('job', 'last_status', 'the status of its latest execution'),
    ('job', 'last_end_time', 'when its latest execution ended'),
    ('job', 'defined_at', 'when it was created or last replaced'),

    ('step', 'position', 'its place in the job, from 1'),
    ('step', 'kind', 'chunk, dml, tasklet or job'),
    ('step', 'branch', 'the parallel branch that it belongs to'),
    ('step', 'reader', 'the reader of a chunk step'),
    ('step', 'writer', 'the writer of a chunk step'),
    ('step', 'command', 'the SQL of a DML step or a tasklet'),
    ('step', 'options', 'the other arguments that it was added with'),
    ('step', 'transitions', 'its transitions, by their on_exit'),

    ('loaded_file', 'path', 'the file, or the name of a program or a large object'),
    ('loaded_file', 'finished', 'true if it was read to its end'),
    ('loaded_file', 'record_count', 'its records so far'),
    ('loaded_file', 'done_count', 'those of its records that were written or filtered'),
    ('loaded_file', 'inferred', 'the date orders and decimal marks that were found from its values'),
    ('loaded_file', 'job_instance_id', 'the instance that read it last; NULL once that is purged'),

    ('metrics', 'resumable', 'instances that failed or stopped, and can resume'),
    ('metrics', 'last_status', 'the status of the last execution that has ended'),
    ('metrics', 'last_duration_seconds', 'how long that execution ran'),
    ('metrics', 'last_read_count', 'the items that it read'),
    ('metrics', 'last_write_count', 'the rows that it wrote'),
    ('metrics', 'last_skip_count', 'the records that it skipped'),
    ('metrics', 'last_success', 'when it last completed, replays aside; a purge keeps this'),
    ('metrics', 'seconds_since_success', 'how long ago that was'),

    ('health', 'problem', 'why no job can start; NULL if all is well'),
    ('health', 'launcher_pid', 'the launcher''s process'),
    ('health', 'max_workers', 'batch.max_workers'),
    ('health', 'busy_workers', 'workers in use, in all databases'),
    ('health', 'free_workers', 'workers that batch.max_workers still allows'),
    ('health', 'longest_wait', 'how long the oldest queued execution has waited'),
    ('health', 'unfinished_instances', 'instances that failed or stopped, and can resume')
        ) v(view, name, comment) ON v.name = a.attname AND coalesce(v.view, c.relname) = c.relname
        WHERE c.relnamespace = 'batch'::regnamespace
          AND pg_catalog.col_description(c.oid, a.attnum) IS NULL
        ORDER BY c.relname, a.attname, v.view
    LOOP
        EXECUTE format('COMMENT ON COLUMN batch.%I.%I IS %L',
                       described.relname, described.attname, described.comment);
    END LOOP;
END
$$;
