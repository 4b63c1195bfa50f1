/*
 * launch.c
 *	  start, restart, stop, abandon and last_execution.
 *
 * These only change tables.  Workers hear of it when the caller commits.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "utils/snapmgr.h"

#include "api/api.h"
#include "catalog/role.h"
#include "exec/bindings.h"
#include "ipc/on_commit.h"
#include "ipc/slots.h"
#include "value/json.h"

PG_FUNCTION_INFO_V1(batch_start);
PG_FUNCTION_INFO_V1(batch_restart);
PG_FUNCTION_INFO_V1(batch_stop);
PG_FUNCTION_INFO_V1(batch_abandon);
PG_FUNCTION_INFO_V1(batch_last_execution);

static int64 last_launched;

void
api_require_runnable(void)
{
	slots_require_preloaded();
	if (RecoveryInProgress())
		ereport(ERROR,
				errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("cannot run or stop jobs during recovery"),
				errhint("Do that on the primary server."));
}

static Job *
get_launchable_job(int32 id)
{
	Job *job = jobs_get(id);

	jobs_require_steps(job);
	role_require_login(job->owner, job->name);
	return job;
}

/* Defaults and domains are the owner's code, so they run as the owner. */
static void
evaluate_parameters(const Job *job, Jsonb *parameters, Jsonb **given, Jsonb **defaults)
{
	SavedRole saved = role_assume_job_owner(job->owner, job->settings);
	Bindings *bindings = bindings_declare(job->parameters);
	ListCell *cell;

	foreach(cell, json_keys(parameters))
		(void) bindings_require(bindings, lfirst(cell), NULL, -1);
	bindings_assign(bindings, parameters, given, defaults);
	role_restore(saved);
}

int64
api_start(const char *job_name, Jsonb *arguments, bool *queued)
{
	Jsonb *parameters = json_get(arguments, "parameters") == NULL ?
							json_end(json_begin()) :
							json_require_object(arguments, "parameters");
	Jsonb *given;
	Jsonb *defaults;
	Job *job;

	api_require_runnable();
	job = get_launchable_job(jobs_find(job_name, JOB_LOCKED, false));
	evaluate_parameters(job, parameters, &given, &defaults);
	last_launched = executions_launch(job->id, given, defaults,
									  json_get_text(arguments, "if_complete"), queued);
	if (*queued)
		on_commit_launch(job->owner, last_launched);
	return last_launched;
}

Datum
batch_start(PG_FUNCTION_ARGS)
{
	Jsonb *arguments = api_arguments(fcinfo);
	bool queued;

	PG_RETURN_INT64(api_start(api_name(arguments, "job"), arguments, &queued));
}

Datum
batch_restart(PG_FUNCTION_ARGS)
{
	char *job_name;
	Execution *execution = api_execution(fcinfo, &job_name);
	Job *job;

	api_require_runnable();
	jobs_lock(execution->job_id);
	job = get_launchable_job(execution->job_id);
	last_launched = executions_restart(execution);
	on_commit_launch(job->owner, last_launched);
	PG_RETURN_INT64(last_launched);
}

Datum
batch_stop(PG_FUNCTION_ARGS)
{
	char *job_name;
	Execution *execution = api_execution(fcinfo, &job_name);

	api_require_runnable();
	executions_settle_orphans(execution->job_id);
	if (!executions_request_stop(execution->id))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("execution %lld of job \"%s\" is not running", (long long) execution->id, job_name));
	on_commit_stop(execution->id, !PG_ARGISNULL(1) && PG_GETARG_BOOL(1));
	PG_RETURN_VOID();
}

Datum
batch_abandon(PG_FUNCTION_ARGS)
{
	char *job_name;
	Execution *execution = api_execution(fcinfo, &job_name);

	jobs_lock(execution->job_id);
	executions_abandon(execution, job_name);
	PG_RETURN_VOID();
}

Datum
batch_last_execution(PG_FUNCTION_ARGS)
{
	int64 id = PG_ARGISNULL(0) ?
				   last_launched :
				   executions_latest_of_job(
					   jobs_find(text_to_cstring(PG_GETARG_TEXT_PP(0)), JOB_UNLOCKED, false));

	if (id == 0)
		PG_RETURN_NULL();
	PG_RETURN_INT64(id);
}
