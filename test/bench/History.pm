# A long history, written straight into the extension's tables, as running it would take hours.
package History;

use strict;
use warnings FATAL => 'all';

# Adds completed runs, a year old, to the job "daily", whose parameter is n.  Their n is negative.
sub fill
{
	my ($count) = @_;

	return <<~"SQL";
		WITH instance AS (
			INSERT INTO batch_catalog.job_instance (job_id, identity, run_id)
			SELECT id, jsonb_build_object('n', -n), 1
			FROM batch_catalog.job, generate_series(1, $count) n WHERE name = 'daily'
			RETURNING *, now() - interval '1 year' AS time
		), execution AS (
			INSERT INTO batch_catalog.job_execution
				(job_id, instance_id, parameters, parameter_types, status, exit_code, create_time,
				 start_time, end_time, is_restart, retries_routed)
			SELECT job_id, id, identity, '{"n": "bigint"}', 'COMPLETED', 'COMPLETED', time, time, time,
			       false, false
			FROM instance
			RETURNING *
		)
		INSERT INTO batch_catalog.step_execution
			(execution_id, instance_id, step_name, pass, status, exit_code, end_time)
		SELECT id, instance_id, 'nothing', 1, status, exit_code, end_time FROM execution;
		VACUUM ANALYZE;
		SQL
}

1;
