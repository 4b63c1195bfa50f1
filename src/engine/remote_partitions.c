/*
 * remote_partitions.c
 *	  Gives a step's partitions to nodes, and mirrors each in a step execution here.
 *
 * A partition with a value "node" runs there.  Any other goes to the first that is free.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/partitions.h"
#include "engine/attempt.h"
#include "engine/fleet.h"
#include "engine/remote.h"
#include "value/json.h"

typedef struct Manager
{
	StepRun *run;
	Jsonb *list; /* the parent's state */
	Fleet *fleet;
	FleetNode *chosen; /* for the next partition */
	bool has_given_up;
	MemoryContext context;
} Manager;

static Jsonb *
begin_partition(Fleet *fleet, const Unit *unit, const FleetNode *node, int64 *step_execution_id)
{
	const StepRun *run = fleet->run;
	const Execution *execution = run->job_run->execution;
	Partition *partition = partitions_get(fleet->run_id, (int) unit->number);
	StepPlace place = {psprintf("%s:%s", run->step->name, partition->name), run->start->place.pass,
					   run->record.id};
	PastStep *past = steps_find(execution->instance_id, place.name, true, LATEST_PASS);
	JsonbParseState *tuning = json_begin();

	place.resumed_id = past != NULL && past->id > fleet->run_id ? past->id : 0;
	*step_execution_id = steps_begin(execution, &place).id;
	units_note_node(*step_execution_id, node->address->name);

	json_add_text(tuning, "partition_name", partition->name);
	json_add_jsonb(tuning, "partition_bindings", partition->bindings);
	if (partition->slice != NULL)
		json_add_jsonb(tuning, "partition_slice", partition->slice);
	return json_end(tuning);
}

static void
end_partition(Fleet *fleet, int64 step_execution_id, Outcome outcome, Jsonb *report)
{
	StepRecord record = {step_execution_id};

	if (outcome_is(outcome, "COMPLETED"))
	{
		steps_load_checkpoint(&record);
		steps_save(&record, outcome.exit_code);
	}
	else
		steps_end_early(step_execution_id, outcome.status, outcome.error);
}

static void
create_fleet(void *argument)
{
	Manager *manager = argument;
	JsonbParseState *overrides = json_begin();

	json_add_text(overrides, "partition_columns", json_require_text(manager->list, "columns"));
	MemoryContextSwitchTo(manager->context);
	manager->fleet = fleet_create(manager->run, UNITS_OF_PARTITIONS, json_end(overrides));
	manager->fleet->begin_unit = begin_partition;
	manager->fleet->end_unit = end_partition;
}

static void
pin_next(void *argument)
{
	Manager *manager = argument;
	Fleet *fleet = manager->fleet;
	Partition *partition = partitions_get(fleet->run_id, (int) fleet->next_number);
	char *name = json_get_text(partition->bindings, "node");

	if (name == NULL && list_length(fleet->nodes) > 1 &&
		json_get_bool(json_get_object(fleet->run->definition, "reader"), "only_new", false))
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("with only_new, partition \"%s\" must name its node", partition->name),
				errdetail("A node knows only of the files that it has loaded itself."),
				errhint("Abandon the instance, and use a partitioner whose column \"node\" is the same for a file in every run."));
	manager->chosen = name != NULL ? fleet_find_node(fleet, name) : fleet_free_node(fleet, 0);
	if (name != NULL && (manager->chosen == NULL || !manager->chosen->is_listed))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("partition \"%s\" is for node \"%s\", which is not among the step's nodes", partition->name, name));
	fleet_pin(fleet, manager->chosen, NULL);
}

/* Returns false if the next partition must wait, or there is none. */
static bool
give_out_next(Manager *manager)
{
	Fleet *fleet = manager->fleet;
	ErrorData *error;

	if (fleet->next_number == json_get_int64(manager->list, "partitions") || fleet->is_draining ||
		manager->has_given_up || fleet_free_node(fleet, 0) == NULL)
		return false;
	error = attempt_run(pin_next, manager);
	manager->has_given_up = error != NULL;
	if (error != NULL && !attempt_ended_by_stop(error))
		fleet_fail(fleet, error);
	if (error == NULL)
		fleet_note_pinned(fleet, manager->chosen);
	return error == NULL;
}

/* Returns the first error of a partition or a node, once all else has been done. */
ErrorData *
remote_partitions_run(StepRun *run, Jsonb *list)
{
	Manager manager = {run, list,
					   .context = AllocSetContextCreate(CurrentMemoryContext, "batch manager",
														ALLOCSET_DEFAULT_SIZES)};
	ErrorData *error = attempt_run(create_fleet, &manager);
	bool has_given;

	if (error == NULL)
	{
		fleet_connect(manager.fleet);
		do
			has_given = give_out_next(&manager);
		while (fleet_advance(manager.fleet, !has_given) || has_given || give_out_next(&manager));
		error = manager.fleet->error != NULL ?
					json_to_error(json_from_error(manager.fleet->error)) :
					NULL;
	}
	MemoryContextDelete(manager.context);
	return error;
}
