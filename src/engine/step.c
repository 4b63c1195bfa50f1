/*
 * step.c
 *	  The one chunk loop.
 *
 * A chunk's work and the step's row commit in the same transaction, and the last
 * chunk also completes the step.  That is all there is to "exactly once".
 */
#include "postgres.h"

#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "engine/attempt.h"
#include "engine/session.h"
#include "engine/step_kinds.h"
#include "exec/own_writes.h"
#include "value/json.h"

typedef struct StepLoop
{
	StepRun run;
	StepRecord committed;
	StepBody *body; /* NULL until it is open */
	MemoryContext body_context;
	MemoryContext error_context;
	bool is_complete;
	bool wrote_unlogged;
} StepLoop;

static const char *
exit_code_of(const StepRecord *record)
{
	return record->tally.skips > 0 ? "COMPLETED WITH SKIPS" : "COMPLETED";
}

/* An attempt ends with this error once a stop has been requested. */
static bool
is_stop(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_QUERY_CANCELED && attempt_stop_requested();
}

static void
open_step(void *argument)
{
	StepLoop *loop = argument;
	StepRun *run = &loop->run;
	StepBody *body;

	MemoryContextReset(loop->body_context);
	MemoryContextSwitchTo(loop->body_context);
	run->policy = (FaultPolicy){0};
	session_reset(step_kinds_settings(run->job_run->job, run->step));

	PushActiveSnapshot(GetTransactionSnapshot());
	run->policy = policy_parse(run->step->definition);
	run->throttle = throttle_create(run->step->definition, run->job_run->bindings);
	body = step_kinds_create(run->step, run->job_run->bindings);
	if (body->open != NULL)
		body->open(body, run);
	PopActiveSnapshot();
	loop->body = body;
}

static void
run_chunk(void *argument)
{
	StepLoop *loop = argument;
	StepRun *run = &loop->run;

	loop->is_complete = loop->body->run_chunk(loop->body, run);
	loop->wrote_unlogged = !run->job_run->noted_unlogged && own_writes_include_unlogged();
	if (loop->wrote_unlogged)
		executions_note_unlogged_write(run->job_run->execution->instance_id);
	steps_save(&run->record, loop->is_complete ? "COMPLETED" : NULL,
			   loop->is_complete ? exit_code_of(&run->record) : NULL, NULL);
}

/* Makes one attempt at a chunk.  Sets *again if its error only calls for another. */
static ErrorData *
attempt_chunk(StepLoop *loop, bool *again)
{
	StepRun *run = &loop->run;
	ErrorData *error = throttle_wait(run->throttle, run->step->name);
	TimestampTz start = GetCurrentTimestamp();

	if (error != NULL)
		return error;
	error = attempt_run(run_chunk, loop);
	*again = loop->body->end_chunk != NULL && loop->body->end_chunk(loop->body, run, error);
	if (error == NULL)
	{
		throttle_count(run->throttle, start, run->paced_rows);
		loop->committed = run->record;
		run->job_run->noted_unlogged |= loop->wrote_unlogged;
	}
	else
		loop->is_complete = false;
	return error;
}

/*
 * Opens the step or commits a chunk, with as many attempts as the policy allows.
 * If the error may be skipped too, one more attempt finds the items to skip.
 */
static ErrorData *
attempt_with_retries(StepLoop *loop)
{
	StepRun *run = &loop->run;
	bool is_opening = loop->body == NULL;
	Conditions retry_on = run->policy.retry_on;
	ErrorData *error;

	for (int failures = 0;;)
	{
		bool again = false;

		MemoryContextReset(loop->error_context);
		run->record = loop->committed;
		run->fatal_item = NULL;
		error = is_opening ? attempt_run(open_step, loop) : attempt_chunk(loop, &again);
		if (error == NULL || is_stop(error))
			break;
		loop->committed.rollback_count += !is_opening;
		if (again)
			continue;
		if (!policy_retries(&run->policy, error))
			break;
		if (++failures < run->policy.max_attempts)
			attempt_sleep(policy_backoff_ms(&run->policy, failures));
		else if (!is_opening && run->policy.skip_limit != 0 &&
				 conditions_include(&run->policy.skip_on, error->sqlerrcode))
			run->policy.retry_on = (Conditions){0};
		else
			break;
		loop->committed.retry_count++;
	}
	if (!is_opening)
		run->policy.retry_on = retry_on;

	/* From here on, the row keeps its states unless a chunk gives new ones. */
	loop->committed.reader_state = loop->committed.writer_state = NULL;
	return error;
}

Outcome
step_outcome_of_error(ErrorData *error)
{
	if (is_stop(error))
		return (Outcome){"STOPPED", "STOPPED"};
	return (Outcome){"FAILED", "FAILED", json_from_error(error)};
}

static Outcome
end_early(StepLoop *loop, ErrorData *error)
{
	Outcome outcome;

	attempt_begin_bookkeeping();
	outcome = step_outcome_of_error(error);
	if (outcome.error != NULL && loop->run.fatal_item != NULL)
		steps_store_skipped(loop->committed.id, &loop->run.fatal_item, 1, true);
	steps_save(&loop->committed, outcome.status, outcome.exit_code, outcome.error);
	attempt_commit_bookkeeping(COMMIT_LAZILY);
	return outcome;
}

/* Runs a step from its checkpoint, unless the instance has completed it before. */
Outcome
step_execute(JobRun *job_run, const StoredStep *step)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "batch step", ALLOCSET_SMALL_SIZES);
	StepLoop loop = {{job_run, step}};
	ErrorData *error = NULL;
	Outcome outcome = {"COMPLETED"};

	/* Should a crash lose this commit, it loses the step's chunks too. */
	attempt_begin_bookkeeping();
	outcome.exit_code = steps_begin(job_run->execution, step->name, &loop.committed);
	attempt_commit_bookkeeping(COMMIT_LAZILY);
	loop.is_complete = outcome.exit_code != NULL;

	pgstat_report_activity(STATE_RUNNING, psprintf("batch: job \"%s\", step \"%s\", execution %lld",
												   job_run->job->name, step->name,
												   (long long) job_run->execution->id));
	loop.body_context = AllocSetContextCreate(context, "batch step body", ALLOCSET_DEFAULT_SIZES);
	loop.error_context = AllocSetContextCreate(context, "batch step error", ALLOCSET_SMALL_SIZES);
	MemoryContextSwitchTo(loop.error_context);
	while (!loop.is_complete && error == NULL)
		error = attempt_with_retries(&loop);
	MemoryContextSwitchTo(caller);

	if (error != NULL)
		outcome = end_early(&loop, error);
	else if (outcome.exit_code == NULL)
		outcome.exit_code = exit_code_of(&loop.committed);
	MemoryContextDelete(context);
	return outcome;
}
