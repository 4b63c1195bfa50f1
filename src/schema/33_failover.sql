/*
 * A failover or a point-in-time recovery rewinds the checkpoints with the rows, but not
 * what a job has done outside the database.  The old server may have got anywhere in the
 * job, even from the queue, so all its steps count.
 */

-- Says what that may be, or returns NULL.  A file that is only read is checked by every restart.
CREATE FUNCTION batch_catalog.outside_effect(the_job integer) RETURNS text
LANGUAGE sql STABLE AS $$
    WITH RECURSIVE family(id, name) AS (
        SELECT id, name FROM batch_catalog.job WHERE id = the_job
        UNION
        SELECT child.id, child.name
        FROM family
        JOIN batch_catalog.step s ON s.job_id = family.id AND s.kind = 'job'
        JOIN batch_catalog.job child ON child.name = s.definition ->> 'child'
    )
    SELECT coalesce(
        (SELECT format('Step "%s" of job "%s" %s', s.name, family.name, effect)
         FROM family JOIN batch_catalog.step s ON s.job_id = family.id,
         LATERAL (SELECT CASE WHEN s.definition -> 'writer' ? 'path' THEN 'writes a file'
                              WHEN s.definition -> 'reader' ? 'program' THEN 'runs a program'
                              WHEN s.definition -> 'reader' ? 'move_to' THEN 'moves files'
                              WHEN s.definition ? 'nodes' THEN 'runs on other servers'
                              WHEN s.definition -> 'transaction' = 'false'
                              THEN 'has transaction => false' END) e(effect)
         WHERE effect IS NOT NULL
         ORDER BY family.id, s.position
         LIMIT 1),
        -- What functions and triggers do cannot be seen, so the means are enough.
        (SELECT 'Its SQL may write to other servers, by way of ' || means
         FROM (SELECT 'extension ' || extname FROM pg_extension
               WHERE extname IN ('citus', 'dblink')
               UNION ALL
               SELECT 'foreign table ' || t.ftrelid::regclass
               FROM pg_foreign_table t
               JOIN pg_foreign_server s ON s.oid = t.ftserver
               JOIN pg_foreign_data_wrapper w ON w.oid = s.srvfdw
               WHERE w.fdwname <> 'file_fdw') m(means)
         LIMIT 1));
$$;

/*
 * For the dispatcher, before it resumes or starts anything.  It must not pass over a locked
 * task, so this waits, and its lock_timeout calls for another visit.
 */
CREATE FUNCTION batch_catalog.settle_moved_tasks() RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    moved record;
    effect text;
BEGIN
    DELETE FROM batch_catalog.task
    WHERE system <> batch_catalog.this_system()
       OR database <> (SELECT oid FROM pg_database WHERE datname = current_database());
    PERFORM batch_catalog.settle_orphans(NULL);

    FOR moved IN
        SELECT t.*
        FROM batch_catalog.task t JOIN batch_catalog.job_execution e ON e.id = t.execution_id
        WHERE t.timeline <> batch_catalog.this_timeline() AND t.root_id IS NULL
        FOR UPDATE OF e
    LOOP
        effect := CASE WHEN NOT moved.is_epilogue
                       THEN batch_catalog.outside_effect(moved.job_id) END;
        IF effect IS NOT NULL THEN
            PERFORM batch_catalog.end_for_good(moved.execution_id, 'FAILED', jsonb_build_object(
                'sqlstate', '57P02',
                'message', 'execution was interrupted by a failover or a point-in-time recovery',
                'detail', effect || ', so it does not resume by itself.',
                'hint', 'The old server may have got further.  See what it has done outside '
                        'the database, and then call batch.restart().'));
        END IF;
    END LOOP;

    UPDATE batch_catalog.task SET timeline = DEFAULT WHERE timeline <> batch_catalog.this_timeline();
END
$$;
