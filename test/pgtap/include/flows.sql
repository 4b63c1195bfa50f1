-- Shared by the tests of flows.
\ir steps.sql

-- Defines or redefines a job of up to three tasklets.
CREATE FUNCTION define_flow(job text, a text, command_a text, b text = NULL, command_b text = NULL,
	c text = NULL, command_c text = NULL, parameters text = NULL) RETURNS void LANGUAGE sql AS $$
	SELECT batch.create_job(job, parameters, replace => true);
	SELECT batch.add_tasklet(job, step, command)
	FROM (VALUES (a, command_a), (b, command_b), (c, command_c)) v(step, command) WHERE step IS NOT NULL;
$$;

CREATE FUNCTION exit_code_of(execution bigint) RETURNS text
RETURN (SELECT exit_code FROM batch.job_execution WHERE job_execution_id = execution);

-- The steps of the latest execution, each with any other exit code than COMPLETED; then its status and code.
CREATE FUNCTION flow(job text) RETURNS text
RETURN (SELECT concat_ws(' ', (SELECT string_agg(concat_ws(':', step_name, nullif(s.exit_code, 'COMPLETED')), ' '
									 ORDER BY step_execution_id) FROM steps(job) s),
			'=', concat_ws(':', h.status, nullif(h.exit_code, h.status)))
		FROM latest(job) h);
