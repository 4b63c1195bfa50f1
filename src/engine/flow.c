/*
 * flow.c
 *	  Claims an execution, runs its steps in order, and records how it ended.
 */
#include "postgres.h"

#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/stored_rows.h"
#include "engine/attempt.h"
#include "engine/flow.h"
#include "engine/session.h"
#include "engine/step.h"
#include "ipc/notices.h"
#include "value/json.h"

typedef struct Flow
{
	JobRun run;
	MemoryContext context;
} Flow;

/*
 * The definition is read once, here, so later changes do not reach this execution.
 * The commit is durable, so that a job that crashes the server is seen to have run.
 */
static bool
claim(JobRun *run, int64 execution_id)
{
	attempt_begin_bookkeeping();
	run->execution = query_extension_exists() ? executions_claim(execution_id) : NULL;
	if (run->execution != NULL)
		run->job = jobs_get(run->execution->job_id);
	attempt_commit_bookkeeping(COMMIT_DURABLY);
	return run->execution != NULL;
}

/* The job may have been given more parameters since the instance was launched. */
static void
bind_parameters(JobRun *run)
{
	Execution *execution = run->execution;
	Jsonb *canonical;
	Jsonb *defaults;

	run->bindings = bindings_declare(run->job->parameters);
	bindings_assign(run->bindings, execution->parameters, &canonical, &defaults);
	if (JB_ROOT_COUNT(defaults) > 0)
		execution->parameters = executions_add_parameters(execution->id, defaults);
}

static void
prepare(void *argument)
{
	Flow *flow = argument;
	JobRun *run = &flow->run;

	MemoryContextSwitchTo(flow->context);
	session_reset(run->job->settings);
	jobs_require_steps(run->job);
	if (run->execution->is_restart && executions_lost_unlogged_writes(run->execution->instance_id))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot resume job \"%s\"", run->job->name),
				errdetail("It has written to an unlogged table, and a crash has emptied all such tables."),
				errhint("The instance can only be abandoned."));

	PushActiveSnapshot(GetTransactionSnapshot());
	bind_parameters(run);
	PopActiveSnapshot();
}

static Outcome
run_steps(Flow *flow)
{
	ErrorData *error = attempt_run(prepare, flow);
	Outcome outcome = {0};
	ListCell *cell;

	if (error != NULL)
		return step_outcome_of_error(error);
	foreach(cell, flow->run.job->steps)
	{
		if (attempt_stop_requested())
			return (Outcome){"STOPPED", "STOPPED"};
		outcome = step_execute(&flow->run, lfirst(cell));
		if (strcmp(outcome.status, "COMPLETED") != 0)
			break;
	}
	return outcome;
}

/* Nobody may be waiting for the execution, so its failure goes to the server log too. */
static void
log_failure(const JobRun *run, Jsonb *failure)
{
	ErrorData *error = json_to_error(failure);

	error->elevel = LOG_SERVER_ONLY;
	error->message = psprintf("execution %lld of job \"%s\" failed: %s",
							  (long long) run->execution->id, run->job->name, error->message);
	ThrowErrorData(error);
}

/* Does nothing if the execution is no longer queued, or must wait its turn. */
void
flow_execute(int64 execution_id)
{
	Flow flow = {.context = CurrentMemoryContext};
	Outcome outcome;

	if (!claim(&flow.run, execution_id))
		return;
	session_execution = flow.run.execution;
	if (flow.run.job->timeout_usecs > 0)
		attempt_set_deadline(GetCurrentTimestamp() + flow.run.job->timeout_usecs);
	outcome = run_steps(&flow);
	session_execution = NULL;
	if (outcome.error != NULL)
		log_failure(&flow.run, outcome.error);
	if (attempt_is_past_deadline() && strcmp(outcome.status, "STOPPED") == 0)
		outcome.error = json_from_error(
			fault_error(ERRCODE_QUERY_CANCELED,
						psprintf("job \"%s\" was stopped at its timeout", flow.run.job->name), NULL,
						NULL));

	attempt_begin_bookkeeping();
	/* A step that had stored some may have been taken out of the job since. */
	if (flow.run.execution->is_restart && strcmp(outcome.status, "COMPLETED") == 0)
		stored_rows_forget(flow.run.execution->instance_id);
	executions_end(execution_id, outcome.status, outcome.exit_code, outcome.error);
	attempt_commit_bookkeeping(COMMIT_DURABLY);
	notices_announce_end();
}
