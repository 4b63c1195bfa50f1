
/*
 * Finding an instance by its parameters.
 */

-- The last run of the job with these identifying parameters; all NULL if there is none.
CREATE FUNCTION batch_catalog.last_instance(the_job integer, the_identity jsonb)
RETURNS batch_catalog.job_instance
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT i FROM batch_catalog.job_instance i
            WHERE job_id = the_job AND identity = the_identity
              AND jsonb_hash_extended(identity, 0) = jsonb_hash_extended(the_identity, 0)
            ORDER BY run_id DESC
            LIMIT 1);
END
$$;

CREATE FUNCTION batch_catalog.ensure_complete(the_job integer, the_identity jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    instance batch_catalog.job_instance := batch_catalog.last_instance(the_job, the_identity);
    latest batch_catalog.job_execution;
BEGIN
    SELECT * INTO latest FROM batch_catalog.job_execution
    WHERE instance_id = instance.id AND resumed_by IS NULL;
    IF latest.status = 'COMPLETED' OR instance.completed_at IS NOT NULL THEN
        RETURN;
    END IF;

    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('job "%s" has not completed%s',
                         (SELECT name FROM batch_catalog.job WHERE id = the_job),
                         ' with parameters ' || nullif(the_identity, '{}')::text),
        DETAIL = CASE WHEN instance.id IS NULL THEN 'It has not been launched.'
                      WHEN latest.id IS NULL THEN 'Its last run was given up.'
                      ELSE format('Execution %s is %s.', latest.id, latest.status) END,
        HINT = CASE WHEN latest.status IN ('FAILED', 'STOPPED')
                    THEN format('Resume it with batch.restart(%s).', latest.id)
                    WHEN latest.id IS NOT NULL AND latest.end_time IS NULL
                    THEN format('Wait for it with CALL batch.wait(%s).', latest.id)
                    ELSE 'Launch it with CALL batch.run().' END;
END
$$;
