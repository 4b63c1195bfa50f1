/*
 * replay.c
 *	  Runs a step for each step execution that has skipped items, with those as its input.
 *
 * Transitions and the other steps play no part.  A restart simply begins again, and
 * finds fewer items; see read/replay_reader.c.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "engine/attempt.h"
#include "engine/replay.h"
#include "engine/step.h"
#include "engine/step_kinds.h"
#include "value/json.h"

typedef struct Preparation
{
	JobRun *run;
	int64 after_id;
	MemoryContext context;
	StepStart start; /* with no step after the last */
} Preparation;

/* An item that fails again just stays skipped, so no limit applies. */
static StoredStep *
adapt_step(const StoredStep *step)
{
	static const char *const unused[] = {"partitioner", "grid_size", "workers", "skip_percent"};
	StoredStep *adapted = palloc(sizeof(StoredStep));
	JsonbParseState *overrides = json_begin();

	if (strcmp(step->kind, STEP_KIND_CHUNK) != 0 && strcmp(step->kind, STEP_KIND_DML) != 0)
		ereport(ERROR,
				errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot replay step \"%s\", which no longer reads items", step->name));
	if (json_get(step->definition, "nodes") != NULL)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot replay step \"%s\", which runs on other servers", step->name));
	for (size_t i = 0; i < lengthof(unused); i++)
		json_add(overrides, unused[i], NULL);
	json_add_int64(overrides, "skip_limit", PG_INT64_MAX / 2);
	*adapted = *step;
	adapted->definition = json_merge(step->definition, json_end(overrides));
	return adapted;
}

/* An attempt, as converting a partition's values may run the checks of a domain. */
static void
prepare_next(void *argument)
{
	Preparation *work = argument;
	const Job *job = work->run->job;
	Bindings *bindings = work->run->bindings;
	ReplayedStep *replayed;

	MemoryContextSwitchTo(work->context);
	replayed = replays_next_step(work->run->execution->instance_id, work->after_id);
	if (replayed == NULL)
		return;
	if (replayed->partition_columns != NULL)
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		bindings = bindings_extend(bindings, BINDINGS_PARTITION,
								   columns_parse_description(replayed->partition_columns));
		bindings_assign_scope(bindings, BINDINGS_PARTITION, replayed->partition_values);
		PopActiveSnapshot();
	}
	work->start =
		(StepStart){adapt_step(list_nth(job->steps, jobs_step_index(job, replayed->step, false))),
					{replayed->name, 1},
					bindings,
					.replayed = replayed};
}

Outcome
replay_run(JobRun *run)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "batch replay",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Outcome outcome = {"COMPLETED"};

	for (int64 after_id = 0; outcome_is(outcome, "COMPLETED");)
	{
		Preparation work = {run, after_id, scratch};
		ErrorData *error;

		MemoryContextReset(scratch);
		error = attempt_run(prepare_next, &work);
		if (error != NULL)
			outcome = outcome_of_error(error);
		else if (work.start.step == NULL)
			break;
		else
		{
			after_id = work.start.replayed->id;
			outcome = step_execute(run, &work.start);
		}
	}
	MemoryContextSwitchTo(caller);
	return (Outcome){outcome.status, outcome.status, outcome.error};
}
