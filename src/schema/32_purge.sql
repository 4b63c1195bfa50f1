
/*
 * Purging history.  An instance goes as a whole, once nothing can need it.  The
 * last one with its parameters leaves its own row behind, for if_complete.
 */

-- Tells whether anything may still need an instance, given its latest execution.
CREATE FUNCTION batch_catalog.is_needed(latest batch_catalog.job_execution, cutoff timestamptz)
RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM batch_catalog.task WHERE execution_id = latest.id)

        -- A restart.  Without one, it still stands in the way of the next launch.
        OR (latest.status NOT IN ('COMPLETED', 'ABANDONED') AND NOT EXISTS (
                SELECT FROM batch_catalog.job j
                JOIN batch_catalog.job_instance i ON i.id = latest.instance_id
                JOIN batch_catalog.job_instance later
                     ON later.job_id = j.id AND later.run_id > i.run_id AND later.identity = i.identity
                    AND jsonb_hash_extended(later.identity, 0) = jsonb_hash_extended(i.identity, 0)
                WHERE j.id = latest.job_id AND NOT j.restartable))

        -- The restart of a job that ran it as a step, which would run it again.
        OR EXISTS (SELECT FROM batch_catalog.job_execution own
                   JOIN batch_catalog.job_execution parent ON parent.id = own.parent_id
                   JOIN batch_catalog.job_execution last
                        ON last.instance_id = parent.instance_id AND last.resumed_by IS NULL
                   WHERE own.instance_id = latest.instance_id
                     AND last.status NOT IN ('COMPLETED', 'ABANDONED'))

        -- A replay of its skipped items that is to stay.
        OR EXISTS (SELECT FROM batch_catalog.job_instance replay
                   JOIN batch_catalog.job_execution last
                        ON last.instance_id = replay.id AND last.resumed_by IS NULL
                   WHERE replay.replay_of = latest.instance_id
                     AND (last.status NOT IN ('COMPLETED', 'ABANDONED') OR last.end_time >= cutoff))

        -- A replay of rows that were taken off a queue, of which it has the only copy.
        OR EXISTS (SELECT FROM batch_catalog.step_execution s
                   JOIN batch_catalog.outstanding_item k ON k.step_execution_id = s.id
                   WHERE s.instance_id = latest.instance_id
                     AND starts_with(s.reader_state ->> 'source', 'queue '))

        -- only_new, to know which of a file's skipped records have been written since.
        OR EXISTS (SELECT FROM batch_catalog.step_execution s
                   JOIN batch_catalog.skipped_item k ON k.step_execution_id = s.id
                   JOIN batch_catalog.job j ON j.id = latest.job_id
                   JOIN batch_catalog.loaded_file f
                        ON f.path = k.source AND (f.job_id = j.id OR f.scope = j.file_scope)
                   WHERE s.instance_id = latest.instance_id AND k.replayed_by IS NOT NULL
                     AND f.written < f.records)

        -- The job's next run, to clear up after one that was given up.
        OR (latest.status <> 'COMPLETED' AND EXISTS (
                SELECT FROM batch_catalog.step_execution s
                WHERE s.instance_id = latest.instance_id
                  AND (EXISTS (SELECT FROM batch_catalog.loaded_file WHERE step_run_id = s.id)
                       OR (s.writer_state ? 'output'
                           AND NOT EXISTS (SELECT FROM batch_catalog.job_execution
                                           WHERE job_id = latest.job_id AND id > latest.id
                                             AND status = 'COMPLETED')))));
END
$$;

-- Deletes a bounded number of the instances' rows below their executions; true if none is left.
CREATE FUNCTION batch_catalog.purge_steps(instances bigint[]) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    most CONSTANT integer := 10000;
    steps bigint[] := ARRAY(SELECT id FROM batch_catalog.step_execution
                            WHERE instance_id = ANY (instances) ORDER BY id LIMIT most);
    done bigint;
BEGIN
    PERFORM batch_catalog.forget_stored_rows(id) FROM unnest(instances) id;

    DELETE FROM batch_catalog.skipped_item WHERE id = ANY (ARRAY(
        SELECT id FROM batch_catalog.skipped_item WHERE step_execution_id = ANY (steps) LIMIT most));
    GET DIAGNOSTICS done = ROW_COUNT;
    IF done = most THEN
        RETURN false;
    END IF;

    DELETE FROM batch_catalog.partition WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM batch_catalog.partition WHERE step_run_id = ANY (steps) LIMIT most));
    GET DIAGNOSTICS done = ROW_COUNT;
    IF done = most THEN
        RETURN false;
    END IF;

    -- Only the last record of a path is looked up.  It takes over what it needs of its run.
    WITH file AS (
        SELECT f.id, f.step_run_id,
               EXISTS (SELECT FROM batch_catalog.loaded_file later
                       WHERE hashtextextended(later.scope || later.path, 0)
                             = hashtextextended(f.scope || f.path, 0)
                         AND later.scope = f.scope AND later.path = f.path
                         AND later.id > f.id) AS is_superseded
        FROM batch_catalog.loaded_file f
        WHERE f.step_run_id = ANY (steps)
        LIMIT most
        FOR UPDATE
    ), marks AS (
        DELETE FROM batch_catalog.file_marks
        WHERE file_id = ANY (ARRAY(SELECT id FROM file WHERE is_superseded))
    ), superseded AS (
        DELETE FROM batch_catalog.loaded_file
        WHERE id = ANY (ARRAY(SELECT id FROM file WHERE is_superseded))
    ), kept AS (
        UPDATE batch_catalog.loaded_file f
        SET step_run_id = -f.step_run_id,
            writer_state = (SELECT last.writer_state
                            FROM batch_catalog.step_execution run
                            JOIN batch_catalog.step_execution last USING (instance_id, step_name)
                            WHERE run.id = f.step_run_id
                            ORDER BY last.id DESC LIMIT 1)
        WHERE f.id = ANY (ARRAY(SELECT id FROM file WHERE NOT is_superseded))
    )
    SELECT count(*) INTO done FROM file;
    IF done = most THEN
        RETURN false;
    END IF;

    DELETE FROM batch_catalog.skip_frame WHERE step_run_id = ANY (steps);
    DELETE FROM batch_catalog.step_execution WHERE id = ANY (steps);
    RETURN cardinality(steps) < most;
END
$$;

-- Returns the number of executions that it has deleted.
CREATE FUNCTION batch_catalog.purge_instances(instances bigint[]) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    purged bigint;
BEGIN
    UPDATE batch_catalog.job_instance i
    SET (purged_execution, completed_at) =
        (SELECT e.id, CASE e.status WHEN 'COMPLETED' THEN e.end_time END
         FROM batch_catalog.job_execution e WHERE e.instance_id = i.id AND e.resumed_by IS NULL)
    WHERE i.id = ANY (instances);

    DELETE FROM batch_catalog.job_execution WHERE instance_id = ANY (instances);
    GET DIAGNOSTICS purged = ROW_COUNT;
    DELETE FROM batch_catalog.unlogged_sentinel WHERE instance_id = ANY (instances);

    DELETE FROM batch_catalog.job_instance WHERE id = ANY (instances) AND replay_of IS NOT NULL;

    -- Of two purged runs with the same parameters, the earlier matters only as a last success.
    DELETE FROM batch_catalog.job_instance WHERE id = ANY (ARRAY(
        SELECT CASE WHEN other.run_id < i.run_id THEN other.id ELSE i.id END
        FROM batch_catalog.job_instance i,
        LATERAL ((SELECT * FROM batch_catalog.job_instance
                  WHERE job_id = i.job_id AND run_id < i.run_id AND identity = i.identity
                    AND jsonb_hash_extended(identity, 0) = jsonb_hash_extended(i.identity, 0)
                  ORDER BY run_id DESC LIMIT 1)
                 UNION ALL
                 (SELECT * FROM batch_catalog.job_instance
                  WHERE job_id = i.job_id AND run_id > i.run_id AND identity = i.identity
                    AND jsonb_hash_extended(identity, 0) = jsonb_hash_extended(i.identity, 0)
                  ORDER BY run_id LIMIT 1)) other
        WHERE i.id = ANY (instances) AND other.purged_execution IS NOT NULL
          AND CASE WHEN other.run_id < i.run_id
                   THEN other.completed_at IS NULL OR i.completed_at IS NOT NULL
                   ELSE i.completed_at IS NULL OR other.completed_at IS NOT NULL END));
    RETURN purged;
END
$$;

/*
 * A transaction's worth of purging, among the job's executions after the given one.
 * Returns where to go on, or NULL at the end.
 */
CREATE FUNCTION batch_catalog.purge_some(the_job integer, cutoff timestamptz, INOUT after bigint,
                                         OUT purged bigint)
LANGUAGE plpgsql AS $$
DECLARE
    most CONSTANT integer := 1000;
    old bigint[] := ARRAY(
        SELECT id FROM (SELECT id, create_time FROM batch_catalog.job_execution
                        WHERE job_id = the_job AND id > after ORDER BY id LIMIT most) next
        WHERE create_time < cutoff ORDER BY id);
    instances bigint[];
BEGIN
    purged := 0;

    -- Nothing is launched, restarted or replayed between the verdict and the deletion.
    PERFORM FROM batch_catalog.job WHERE id = the_job FOR NO KEY UPDATE;
    instances := ARRAY(SELECT instance_id FROM batch_catalog.job_execution e
                       WHERE id = ANY (old) AND resumed_by IS NULL AND end_time < cutoff
                         AND NOT batch_catalog.is_needed(e, cutoff));
    IF instances <> '{}' THEN
        PERFORM batch_catalog.lock_job(the_job);
        IF NOT batch_catalog.purge_steps(instances) THEN
            RETURN;
        END IF;
        purged := batch_catalog.purge_instances(instances);
    END IF;
    after := old[most];
END
$$;
