/*
 * step_kinds.c
 *	  Builds a step from its definition, to run it or to check it.
 *
 * A definition is checked by the code that will run it, so the two agree.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/role.h"
#include "engine/partitioned.h"
#include "engine/remote.h"
#include "engine/remote_job.h"
#include "engine/step_kinds.h"
#include "value/json.h"

static const struct
{
	const char *name;
	StepBody *(*create)(Jsonb *definition, const Bindings *bindings);
	const char *default_setting;
} kinds[] = {
	/* Compiling an expression for each chunk takes longer than the chunk. */
	{STEP_KIND_CHUNK, chunk_step_create, "jit=off"},
	{STEP_KIND_DML, dml_step_create, "jit=off"},
	{STEP_KIND_TASKLET, tasklet_create, NULL},
	{STEP_KIND_JOB, job_step_create, NULL},
};

static size_t
find_kind(const StoredStep *step)
{
	for (size_t i = 0; i < lengthof(kinds); i++)
	{
		if (strcmp(step->kind, kinds[i].name) == 0)
			return i;
	}
	elog(ERROR, "unrecognized kind of step: \"%s\"", step->kind);
}

StepBody *
step_kinds_create(const StoredStep *step, const Bindings *bindings, bool is_partition)
{
	if (!is_partition && partitioned_is(step->definition))
		return partitioned_create(step->definition, bindings);
	if (json_get(step->definition, "nodes") != NULL && !partitioned_is(step->definition))
		return remote_chunks_create(step->definition, bindings);
	return kinds[find_kind(step)].create(step->definition, bindings);
}

/* Returns the settings that the step runs under, the later overriding the earlier. */
List *
step_kinds_settings(const Job *job, const StoredStep *step)
{
	const char *default_setting = kinds[find_kind(step)].default_setting;

	/*
	 * A chunk that waits for a lock holds up others with its own: better to retry.
	 * But CREATE INDEX CONCURRENTLY, for one, waits by design.
	 */
	List *settings = json_get_bool(step->definition, "transaction", true) ?
						 list_make1("lock_timeout=2s") :
						 NIL;

	if (default_setting != NULL)
		settings = lappend(settings, unconstify(char *, default_setting));
	return list_concat(list_concat(settings, job->settings),
					   json_get_texts(step->definition, "settings"));
}

static void
check_options(const Job *job, const StoredStep *step)
{
	(void) policy_parse(step->definition);
	(void) json_get_number(step->definition, "start_limit", 0, 1, PG_INT32_MAX);
	if (json_get(step->definition, "branch") != NULL)
		(void) json_require_text(step->definition, "branch");
	if (json_get(step->definition, "nodes") != NULL)
		remote_job_check(step);
	if (strcmp(step->kind, STEP_KIND_JOB) == 0)
		(void) job_step_child(job, json_require_text(step->definition, "child"), false);
	if (step_workers(step->definition) > 1 && strcmp(step->kind, STEP_KIND_TASKLET) == 0 &&
		!partitioned_is(step->definition))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a tasklet takes workers only with a partitioner or a grid_size"));
}

/* Without the partitioner's columns, only the syntax can be checked. */
static void
check_body(const Job *job, const StoredStep *step)
{
	Bindings *bindings = bindings_declare(job->parameters);
	Bindings *all = bindings;
	bool follows_tasklet = false;
	StepBody *body;
	Throttle *throttle;
	ListCell *cell;

	bindings->may_have_context = job->steps != NIL || job->listeners != NIL;
	foreach(cell, job->steps)
		follows_tasklet |= strcmp(((StoredStep *) lfirst(cell))->kind, STEP_KIND_TASKLET) == 0;
	if (partitioned_is(step->definition))
		all = partitioned_check(step->definition, bindings, follows_tasklet);
	bindings->may_have_context |= all == NULL;

	body = step_kinds_create(step, all != NULL ? all : bindings, true);
	throttle = throttle_create(step->definition, all != NULL ? all : bindings);

	/* The tables of a partition that runs on a node are there. */
	if (all == NULL || (all != bindings && json_get(step->definition, "nodes") != NULL))
		return;
	throttle_check(throttle, follows_tasklet);
	body->check(body, follows_tasklet);
}

/* Checks a step that is about to join the job's others, as the job's owner. */
void
step_kinds_check(const Job *job, const StoredStep *step)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "batch step check",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	SavedRole saved =
		role_assume_job_owner(job->owner,
							  list_concat_copy(job->settings,
											   json_get_texts(step->definition, "settings")));

	check_options(job, step);
	check_body(job, step);
	role_restore(saved);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}
