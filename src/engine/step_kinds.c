/*
 * step_kinds.c
 *	  Builds a step from its definition, to run it or to check it.
 *
 * A definition is checked by the code that will run it, so the two agree.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/role.h"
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
step_kinds_create(const StoredStep *step, const Bindings *bindings)
{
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

/* Checks a step that is about to follow the job's others, as the job's owner. */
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
	Bindings *bindings = bindings_declare(job->parameters);
	StepBody *body = step_kinds_create(step, bindings);
	bool follows_tasklet = false;
	ListCell *cell;

	(void) policy_parse(step->definition);
	foreach(cell, job->steps)
		follows_tasklet |= strcmp(((StoredStep *) lfirst(cell))->kind, STEP_KIND_TASKLET) == 0;
	throttle_check(throttle_create(step->definition, bindings), follows_tasklet);
	body->check(body, follows_tasklet);

	role_restore(saved);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}
