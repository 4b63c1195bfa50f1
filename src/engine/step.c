/*
 * step.c
 *	  Takes one step execution from its beginning to its end.
 *
 * step_loop.c commits the chunks, and step_share.c has other workers help with them.
 */
#include "postgres.h"

#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "engine/attempt.h"
#include "engine/partitioned.h"
#include "engine/step_share.h"
#include "exec/context.h"
#include "value/json.h"

/* A step that takes this long has waited for something, which is work enough for a loop. */
#define WORK_USECS USECS_PER_SEC

int
step_workers(Jsonb *definition)
{
	return (int) json_get_number(definition, "workers", 1, 1, 1024);
}

/*
 * A partition's checkpoint is where it began to run, and a chunk that is pinned to a node
 * lies behind the reader's.  Only a step without partitions can gain nodes on its way.
 */
static ErrorData *
judge_change_of_nodes(const StepStart *start, const StepRecord *record)
{
	bool has_nodes = json_get(start->step->definition, "nodes") != NULL;
	bool had_nodes = json_get_bool(record->reader_state, "has_nodes", false) ||
					 json_get_bool(record->writer_state, "has_nodes", false);

	if (has_nodes == had_nodes ||
		(has_nodes && json_get(record->reader_state, "partitions") == NULL))
		return NULL;
	return fault_error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
					   has_nodes ? "cannot send partitions to nodes once they have begun here" :
								   "cannot continue the step without nodes",
					   NULL, "Finish it as it began, or abandon the instance.");
}

static ErrorData *
run_to_end(StepLoop *loop)
{
	ErrorData *error = partitioned_judge_restart(loop->run.start, loop->committed.reader_state);

	if (error == NULL)
		error = judge_change_of_nodes(loop->run.start, &loop->committed);
	if (error == NULL)
		error = step_loop_open(loop);
	while (error == NULL && !loop->is_complete)
	{
		if (loop->body->delegate != NULL)
			error = loop->body->delegate(loop->body, &loop->run);
		if (error == NULL)
			error = step_loop_pause(loop);
		if (error == NULL)
			error = step_loop_chunk(loop);
		if (error == NULL && !loop->is_complete && loop->run.workers > 1)
			error = step_share_lead(loop);
	}
	if (loop->body != NULL && loop->body->wind_up != NULL)
		loop->body->wind_up(loop->body);
	return error;
}

static Outcome
record_early_end(StepLoop *loop, ErrorData *error)
{
	Outcome outcome = outcome_of_error(error);

	attempt_begin_bookkeeping();
	steps_add_counts(&loop->committed);
	steps_end_early(loop->committed.id, outcome.status, outcome.error);
	attempt_commit_bookkeeping(COMMIT_LAZILY);
	return outcome;
}

static Outcome
end_early(StepLoop *loop, ErrorData *error)
{
	Outcome outcome = record_early_end(loop, error);

	attempt_spread_stop();
	context_enter(loop->run.job_run->execution->id, loop->committed.id);
	error = loop->fired_after_step ?
				NULL :
				listeners_run_apart(loop->run.listeners, EVENT_AFTER_STEP, (EventDetail){0});
	if (error != NULL && outcome.error == NULL)
		return record_early_end(loop, error);
	if (error != NULL)
		listeners_warn(error);
	return outcome;
}

Outcome
step_execute(JobRun *job_run, const StepStart *start)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "batch step",
												  ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	int guc_level = attempt_is_test() ? NewGUCNestLevel() : 0;
	TimestampTz began = GetCurrentTimestamp();
	StepRecord record;
	StepLoop loop;
	ErrorData *error;
	Outcome outcome;

	/* Should a crash lose this commit, it loses the step's chunks too. */
	attempt_begin_bookkeeping();
	record = steps_begin(job_run->execution, &start->place);
	if (start->replayed != NULL)
		contexts_update(SCOPE_STEP, record.id, start->replayed->context);
	attempt_commit_bookkeeping(COMMIT_LAZILY);

	step_loop_init(&loop, job_run, start, record);
	error = run_to_end(&loop);
	MemoryContextSwitchTo(caller);
	outcome = error != NULL ? end_early(&loop, error) :
							  (Outcome){"COMPLETED", pstrdup(loop.exit_code)};
	outcome.step_execution_id = record.id;
	outcome.did_work = loop.did_work || GetCurrentTimestamp() - began >= WORK_USECS;

	if (attempt_is_test())
		AtEOXact_GUC(false, guc_level);
	MemoryContextDelete(context);
	return outcome;
}
