
/*
 * A job's flow in Mermaid.  Nodes are named by their positions, and users' text
 * stands only in labels, where all but harmless characters are entity codes.
 */

CREATE FUNCTION batch_catalog.mermaid_text(value text) RETURNS text
LANGUAGE sql IMMUTABLE STRICT
RETURN (SELECT string_agg(CASE WHEN ascii(c) > 127 OR c COLLATE "C" ~ '[A-Za-z0-9 ]'
                                    OR (c = '_' AND value !~ '(^|[^[:alnum:]])_') THEN c
                               ELSE '#' || ascii(c) || ';' END, '' ORDER BY n)
        FROM string_to_table(value, NULL) WITH ORDINALITY s(c, n));

/*
 * The steps, with the order that engine/route.c gives them.  A stage is one step, or
 * parallel branches; whatever leads to its first step leads to each of its entries.
 */
CREATE FUNCTION batch_catalog.ordered_steps(the_job integer)
RETURNS TABLE (step batch_catalog.step, stage integer, is_entry boolean, next integer)
LANGUAGE sql STABLE AS $$
    WITH marked AS (
        SELECT s, position, definition ->> 'branch' AS branch,
               lag(definition ? 'branch') OVER (ORDER BY position) AND definition ? 'branch'
                   AS continues
        FROM batch_catalog.step s WHERE job_id = the_job
    ), staged AS (
        SELECT *, max(position) FILTER (WHERE continues IS NOT TRUE) OVER (ORDER BY position)
                      AS stage
        FROM marked
    )
    SELECT s, stage, row_number() OVER in_branch = 1,
           coalesce(lead(position) OVER in_branch, max(position) OVER (PARTITION BY stage) + 1)
    FROM staged
    WINDOW in_branch AS (PARTITION BY stage, branch ORDER BY position)
$$;

-- An execution colours each step by how it last ended in that instance, up to then.
CREATE FUNCTION batch_catalog.diagram(the_job integer, execution bigint) RETURNS text
LANGUAGE sql STABLE AS $$
    WITH step AS (
        SELECT (o.step).*, o.stage, o.is_entry, o.next FROM batch_catalog.ordered_steps(the_job) o
    ), edge(source, label, target, ending) AS (
        SELECT 0, NULL, 1, NULL
        UNION ALL
        SELECT s.position, NULL, s.next, NULL
        FROM step s
        WHERE NOT EXISTS (SELECT FROM batch_catalog.transition
                          WHERE job_id = the_job AND step_name = s.name AND on_exit = '*')
        UNION ALL
        SELECT s.position, t.on_exit || coalesce(', on restart after ' || t.end_status, ''),
               n.position, NULL
        FROM batch_catalog.transition t
        JOIN step s ON s.name = t.step_name JOIN step n ON n.name = t.next_step
        WHERE t.job_id = the_job
        UNION ALL
        SELECT s.position, t.on_exit || coalesce(', exit code ' || t.exit_code, ''), NULL,
               t.end_status
        FROM batch_catalog.transition t JOIN step s ON s.name = t.step_name
        WHERE t.job_id = the_job AND t.end_status IS NOT NULL
    ), line(part, position, content) AS (
        SELECT 0, 0, 's0((start))'
        UNION ALL
        SELECT 1, s.position,
               format('s%s["%s<br>%s"]%s', s.position, batch_catalog.mermaid_text(s.name),
                      batch_catalog.mermaid_text(CASE s.kind
                          WHEN 'chunk' THEN format('%s to %s', s.definition #>> '{reader, reader}',
                                                   s.definition #>> '{writer, writer}')
                          WHEN 'job' THEN 'job ' || (s.definition ->> 'child')
                          ELSE s.kind END),
                      (SELECT ':::' || lower(r.status)
                       FROM batch_catalog.job_execution e
                       JOIN batch_catalog.step_execution r ON r.instance_id = e.instance_id
                       WHERE e.id = execution AND r.execution_id <= e.id
                         AND r.step_name = s.name AND r.parent_id IS NULL
                       ORDER BY r.id DESC LIMIT 1))
        FROM step s
        UNION ALL
        SELECT 2, e.source,
               format('s%s -->%s %s', e.source,
                      '|"' || batch_catalog.mermaid_text(e.label) || '"|',
                      coalesce('s' || n.position,
                               format('%1$s([%1$s])', coalesce(e.ending, 'COMPLETED'))))
        FROM edge e
        LEFT JOIN step n
             ON CASE WHEN EXISTS (SELECT FROM step own
                                  WHERE own.position = e.source AND own.stage = n.stage)
                          OR NOT n.is_entry
                     THEN n.position = e.target ELSE n.stage = e.target END
        UNION ALL
        SELECT 3, 0, format('classDef %s fill:%s,color:#000', status, colour)
        FROM (VALUES ('completed', '#b7e4c7'), ('failed', '#f8b4b4'), ('stopped', '#fde68a'),
                     ('started', '#bfdbfe')) v(status, colour)
        WHERE execution IS NOT NULL
    )
    SELECT E'flowchart TD\n'
           || string_agg('  ' || content, E'\n' ORDER BY part, position, content COLLATE "C")
    FROM line
$$;
