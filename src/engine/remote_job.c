/*
 * remote_job.c
 *	  Writes the definition that travels, so that a node needs only the extension.
 *
 * It has the one step, less what the manager does itself.  The manager's parameters are
 * there but identify nothing; a unit's ticket does.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "mb/pg_wchar.h"

#include "catalog/units.h"
#include "engine/partitioned.h"
#include "engine/remote_job.h"
#include "engine/step_kinds.h"
#include "engine/tolerate.h"
#include "exec/context.h"
#include "ipc/node.h"
#include "value/json.h"

/* Of the job's and the step's name, in that of the node's job */
#define NAME_PART_LENGTH 100

static const char *const kept_by_manager[] = {"nodes",
											  "partitioner",
											  "grid_size",
											  "workers",
											  "branch",
											  "start_limit",
											  "allow_start_if_complete"};

static const char *const kept_by_reader[] = {"max_rows_per_second", "max_replication_lag",
											 "run_between", "pause_when", "skip_percent"};

static void
look_up(void *name)
{
	(void) node_address(name);
}

void
remote_job_check(const StoredStep *step)
{
	List *nodes = json_get_texts(step->definition, "nodes");
	ListCell *cell;

	if (nodes == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("nodes must not be empty"));
	if (strcmp(step->kind, STEP_KIND_CHUNK) != 0 && !partitioned_is(step->definition))
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("this kind of step takes nodes only with a partitioner or a grid_size"),
				errdetail("It has no items that could be sent."));
	foreach(cell, nodes)
		(void) tolerate_missing(look_up, lfirst(cell), false);
}

static Jsonb *
without(Jsonb *object, const char *const *keys, size_t count)
{
	JsonbParseState *nulls = json_begin();

	for (size_t i = 0; i < count; i++)
		json_add(nulls, keys[i], NULL);
	return json_merge(object, json_end(nulls));
}

static char *
clipped(const char *name)
{
	return pnstrdup(name, pg_mbcliplen(name, (int) strlen(name), NAME_PART_LENGTH));
}

/* The name is the same for each run, so that a node remembers its files. */
static Jsonb *
describe_job(const StepRun *run)
{
	const Job *job = run->job_run->job;
	char *whole = psprintf("%s %d %s", units_own_identity(), job->id, run->step->name);
	JsonbParseState *arguments = json_begin();
	List *names = NIL;
	ListCell *cell;

	foreach(cell, run->job_run->bindings->columns)
		names = lappend(names, ((Column *) lfirst(cell))->name);
	json_add_text(arguments, "job",
				  psprintf("%s/%s@%016llx", clipped(job->name), clipped(run->step->name),
						   (unsigned long long) hash_bytes_extended((unsigned char *) whole,
																	(int) strlen(whole), 0)));
	json_add_text(arguments, "description", "run for another server");
	json_add_text(arguments, "parameters",
				  names != NIL ? psprintf("batch_unit text, %s", job->parameters) :
								 "batch_unit text");
	json_add_texts(arguments, "non_identifying", names);
	json_add_texts(arguments, "settings", job->settings);
	json_add_int64(arguments, "max_running", PG_INT32_MAX);
	json_add_bool(arguments, "replace", true);
	return json_end(arguments);
}

static bool
fires_on_node(const char *event, UnitKind kind)
{
	if (kind == UNITS_OF_CHUNKS &&
		(strstr(event, "read") != NULL || strstr(event, "_chunk") != NULL))
		return false;
	return strstr(event, "_job") == NULL && strstr(event, "_step") == NULL;
}

/* Keys of one length keep their order. */
static Jsonb *
describe_listeners(const StepRun *run, UnitKind kind)
{
	JsonbParseState *listeners = json_begin();
	ListCell *cell;

	foreach(cell, run->job_run->job->listeners)
	{
		const Listener *listener = lfirst(cell);
		JsonbParseState *one = json_begin();

		json_add_text(one, "event", listener->event);
		json_add_text(one, "command", listener->command);
		if (fires_on_node(listener->event, kind) &&
			(listener->step_name == NULL || strcmp(listener->step_name, run->step->name) == 0))
			json_add_jsonb(listeners, psprintf("%09d", foreach_current_index(cell)), json_end(one));
	}
	return json_end(listeners);
}

/* Returns the first argument of batch.node_start(). */
Jsonb *
remote_job_describe(const StepRun *run, UnitKind kind, Jsonb *overrides)
{
	const Execution *execution = run->job_run->execution;
	Jsonb *definition = without(run->definition, kept_by_manager, lengthof(kept_by_manager));
	JsonbParseState *step = json_begin();
	JsonbParseState *shipped = json_begin();

	json_add_all(step, kind == UNITS_OF_CHUNKS ?
						   without(definition, kept_by_reader, lengthof(kept_by_reader)) :
						   definition);
	json_add_all(step, overrides);
	json_add_text(step, "step", run->step->name);

	json_add_jsonb(shipped, "job", describe_job(run));
	json_add_text(shipped, "kind", run->step->kind);
	json_add_jsonb(shipped, "step", json_end(step));
	json_add_jsonb(shipped, "listeners", describe_listeners(run, kind));
	json_add_jsonb(shipped, "parameters", execution->parameters);
	json_add_jsonb(shipped, "context",
				   json_merge(contexts_get(SCOPE_JOB, execution->id),
							  contexts_get(SCOPE_STEP, run->record.id)));
	return json_end(shipped);
}
