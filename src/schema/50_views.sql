
/*
 * History.  Every view reaches the jobs through visible_job, and is a security
 * barrier, so that a caller's own functions see no other role's rows.
 */

CREATE VIEW batch_catalog.visible_job AS
SELECT * FROM batch_catalog.job WHERE batch_catalog.current_user_can_act_as(owner);

CREATE VIEW batch_catalog.visible_execution AS
SELECT e.*, j.name AS job_name, j.restartable, i.run_id, i.identity
FROM batch_catalog.job_execution e
JOIN batch_catalog.visible_job j ON j.id = e.job_id
JOIN batch_catalog.job_instance i ON i.id = e.instance_id;

CREATE VIEW batch_catalog.visible_step_execution AS
SELECT s.*, j.name AS job_name
FROM batch_catalog.step_execution s
JOIN batch_catalog.job_execution e ON e.id = s.execution_id
JOIN batch_catalog.visible_job j ON j.id = e.job_id;

CREATE VIEW batch_catalog.execution_summary AS
SELECT e.id, totals.*
FROM batch_catalog.job_execution e,
LATERAL (SELECT coalesce(sum(read_count), 0)::bigint AS read_count,
                coalesce(sum(write_count), 0)::bigint AS write_count,
                coalesce(sum(filter_count), 0)::bigint AS filter_count,
                coalesce(sum(read_skip_count + process_skip_count + write_skip_count), 0)::bigint
                    AS skip_count,
                (array_agg(step_name ORDER BY error IS NOT DISTINCT FROM e.error DESC,
                                              parent_id IS NULL, id DESC)
                     FILTER (WHERE status = 'FAILED' AND e.status <> 'COMPLETED'))[1] AS failed_step
         FROM batch_catalog.step_execution
         WHERE execution_id = e.id) totals;

-- Spring Batch's six tables: its columns first, then ours.

CREATE VIEW batch.job_instance WITH (security_barrier) AS
SELECT i.id AS job_instance_id,
       0::bigint AS version,
       j.name AS job_name,
       left(encode(sha256(convert_to(i.identity::text || i.run_id, 'UTF8')), 'hex'), 32) AS job_key,
       i.run_id,
       i.identity AS parameters
FROM batch_catalog.job_instance i
JOIN batch_catalog.visible_job j ON j.id = i.job_id;
COMMENT ON VIEW batch.job_instance IS 'a job with the values of its identifying parameters';

CREATE VIEW batch.job_execution WITH (security_barrier) AS
SELECT id AS job_execution_id,
       (num_nonnulls(start_time, end_time))::bigint AS version,
       instance_id AS job_instance_id,
       create_time, start_time, end_time, status, exit_code,
       coalesce(error ->> 'message', '') AS exit_message,
       last_updated,
       job_name, run_id, parameters, context,
       error ->> 'sqlstate' AS sqlstate,
          resumed_by, parent_id
FROM batch_catalog.visible_execution;
COMMENT ON VIEW batch.job_execution IS 'one attempt to run a job instance';

CREATE VIEW batch.job_execution_params WITH (security_barrier) AS
SELECT e.id AS job_execution_id,
       p.key AS parameter_name,
       e.parameter_types ->> p.key AS parameter_type,
       p.value AS parameter_value,
       (CASE WHEN e.identity ? p.key THEN 'Y' ELSE 'N' END)::char(1) AS identifying,
       e.job_name
FROM batch_catalog.visible_execution e, jsonb_each_text(e.parameters) p;
COMMENT ON VIEW batch.job_execution_params IS 'the parameters of each execution';

CREATE VIEW batch.job_execution_context WITH (security_barrier) AS
SELECT id AS job_execution_id,
       left(context::text, 2500) AS short_context,
       CASE WHEN length(context::text) > 2500 THEN context::text END AS serialized_context,
       job_name, context
FROM batch_catalog.visible_execution;
COMMENT ON VIEW batch.job_execution_context IS 'the values that each execution has stored';

CREATE VIEW batch.step_execution WITH (security_barrier) AS
SELECT s.id AS step_execution_id,
       t.commit_count AS version,
       s.step_name,
       s.execution_id AS job_execution_id,
       s.start_time AS create_time,
       s.start_time, s.end_time, s.status,
       t.commit_count, t.read_count, t.filter_count, t.write_count,
       t.read_skip_count, t.write_skip_count, t.process_skip_count, t.rollback_count,
       s.exit_code,
       coalesce(s.error ->> 'message', '') AS exit_message,
       s.last_updated,
       s.job_name, s.parent_id, t.retry_count, t.read_time, t.process_time, t.write_time,
       s.error ->> 'sqlstate' AS sqlstate,
       s.context, s.node
FROM batch_catalog.visible_step_execution s,
LATERAL (SELECT sum(commit_count)::bigint AS commit_count,
                sum(read_count)::bigint AS read_count,
                sum(filter_count)::bigint AS filter_count,
                sum(write_count)::bigint AS write_count,
                sum(read_skip_count)::bigint AS read_skip_count,
                sum(write_skip_count)::bigint AS write_skip_count,
                sum(process_skip_count)::bigint AS process_skip_count,
                sum(rollback_count)::bigint AS rollback_count,
                sum(retry_count)::bigint AS retry_count,
                sum(read_usecs) * interval '1 microsecond' AS read_time,
                sum(process_usecs) * interval '1 microsecond' AS process_time,
                sum(write_usecs) * interval '1 microsecond' AS write_time
         FROM (SELECT * FROM batch_catalog.step_execution WHERE id = s.id
               UNION ALL
               SELECT * FROM batch_catalog.step_execution WHERE parent_id = s.id) parts) t;
COMMENT ON VIEW batch.step_execution IS 'one attempt to run a step, with its committed counts';

CREATE VIEW batch.step_execution_context WITH (security_barrier) AS
SELECT id AS step_execution_id,
       left(context::text, 2500) AS short_context,
       CASE WHEN length(context::text) > 2500 THEN context::text END AS serialized_context,
       job_name, context
FROM batch_catalog.visible_step_execution;
COMMENT ON VIEW batch.step_execution_context IS 'the values that each step execution has stored';

CREATE VIEW batch.skipped_item WITH (security_barrier) AS
SELECT k.id, s.job_name, s.execution_id AS job_execution_id, s.step_name,
       k.phase, k.source, k.line, k.raw, k.item, k.column_name, k.sqlstate, k.message,
       k.skipped_at, k.fatal, k.replayed_by, k.detail, k.raw_is_cut
FROM batch_catalog.skipped_item k
JOIN batch_catalog.visible_step_execution s ON s.id = k.step_execution_id
WHERE NOT k.is_held;
COMMENT ON VIEW batch.skipped_item IS 'each item that was skipped, or that failed its step';

CREATE VIEW batch.history WITH (security_barrier) AS
SELECT e.id AS job_execution_id, e.job_name, e.instance_id AS job_instance_id, e.parameters,
       e.status, e.exit_code, e.start_time, e.end_time,
       coalesce(e.end_time, statement_timestamp()) - e.start_time AS duration,
       t.read_count, t.write_count, t.filter_count, t.skip_count, t.failed_step,
       e.error ->> 'sqlstate' AS sqlstate,
       e.error ->> 'message' AS message,
       e.error ->> 'detail' AS detail,
       e.error ->> 'hint' AS hint,
       e.error ->> 'context' AS context,
       e.status IN ('FAILED', 'STOPPED') AND e.resumed_by IS NULL AND e.restartable AS can_resume
FROM batch_catalog.visible_execution e
JOIN batch_catalog.execution_summary t USING (id);
COMMENT ON VIEW batch.history IS 'one row an execution, with its totals and its error';
