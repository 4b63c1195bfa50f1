/*
 * partitioned.c
 *	  The parent of a step's partitions.
 *
 * Its first chunk stores their list, and its second completes it.  In between, it and
 * its helpers take the partitions one by one, and run those that have not completed.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "catalog/partitions.h"
#include "catalog/units.h"
#include "engine/attempt.h"
#include "engine/partitioned.h"
#include "engine/remote.h"
#include "engine/step_kinds.h"
#include "engine/tolerate.h"
#include "read/row_source.h"
#include "value/canonical.h"
#include "value/json.h"

#define MAX_PARTITIONS 1000000
#define MAX_NAME_LENGTH 1024
#define GRID_COLUMNS "name text, number integer, grid_size integer"

typedef struct Parent
{
	StepBody base;
	Statement *partitioner; /* or NULL, for a grid */
	TupleDesc listed;		/* its result, while it runs */
	int grid_size;
	const Bindings *bindings;
	MemoryContext context;

	/* The list; once it is stored, the state says what it is */
	int64 run_id;
	int count;
	char *columns;
	Jsonb *state;
} Parent;

bool
partitioned_is(Jsonb *definition)
{
	return json_get(definition, "partitioner") != NULL ||
		   json_get(definition, "grid_size") != NULL ||
		   json_get(definition, "partition_columns") != NULL;
}

/* Returns NULL, or an error if a step has gained or lost its partitions since its checkpoint. */
ErrorData *
partitioned_judge_restart(const StepStart *start, Jsonb *state)
{
	bool is_parent = start->crew == NULL && partitioned_is(start->step->definition);

	if (state == NULL || is_parent == (json_get(state, "partitions") != NULL))
		return NULL;
	return fault_error(
		ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
		is_parent ? "cannot partition a step that has begun without partitions" :
					"cannot continue the step without its partitions",
		NULL, "Finish it as it began, with any number of workers, or abandon the instance.");
}

static Bindings *
bind_partition(const Bindings *bindings, const char *columns)
{
	return bindings_extend(bindings, BINDINGS_PARTITION, columns_parse_description(columns));
}

static void
describe_columns(Parent *parent, TupleDesc desc)
{
	if (desc->natts == 0)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("a partitioner must have a column, which names the partition"));
	row_source_require_names(columns_of_desc(desc));
	parent->columns = MemoryContextStrdup(parent->context, columns_describe(desc));
}

static void
analyze_partitioner(void *argument)
{
	Parent *parent = argument;

	describe_columns(parent,
					 ExecCleanTypeFromTL(statement_analyze(parent->partitioner)->targetList));
}

/* Returns the bindings that its partitions will have, or NULL if that is not known yet. */
Bindings *
partitioned_check(Jsonb *definition, const Bindings *bindings, bool follows_tasklet)
{
	Parent *parent = (Parent *) partitioned_create(definition, bindings);

	if (parent->partitioner != NULL)
	{
		statement_check_parameter_names(parent->partitioner);
		if (!tolerate_missing(analyze_partitioner, parent, follows_tasklet))
			return NULL;
	}
	return bind_partition(bindings, parent->columns);
}

static void
add_partition(Parent *parent, const Partition *partition)
{
	if (partition->name == NULL || strlen(partition->name) > MAX_NAME_LENGTH)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_NAME),
				errmsg("a partition's name must not be null, or longer than %d bytes", MAX_NAME_LENGTH),
				errdetail("It is the first column of the partitioner."));
	if (parent->count == MAX_PARTITIONS)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a step can have at most %d partitions", MAX_PARTITIONS));
	partitions_add(parent->run_id, parent->count++, partition);
}

static void
begin_listing(QueryDesc *query, void *parent)
{
	((Parent *) parent)->listed = query->tupDesc;
	describe_columns(parent, query->tupDesc);
}

static bool
add_listed(TupleTableSlot *row, void *parent)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "batch partition",
												  ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Partition partition = {NULL, canonical_row(row, ((Parent *) parent)->listed)};
	int level = canonical_begin();

	if (!row->tts_isnull[0])
		partition.name = canonical_text(row->tts_values[0],
										TupleDescAttr(row->tts_tupleDescriptor, 0)->atttypid);
	canonical_end(level);
	add_partition(parent, &partition);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return true;
}

/* A step with no reader just gets that many. */
static void
list_grid(Parent *parent, StepRun *run)
{
	StepBody *body = step_kinds_create(run->step, bind_partition(parent->bindings, GRID_COLUMNS),
									   true);
	List *slices = body->divide != NULL ? body->divide(body, run, parent->grid_size) : NIL;
	int count = body->divide != NULL ? list_length(slices) : parent->grid_size;

	for (int i = 0; i < count; i++)
	{
		JsonbParseState *values = json_begin();
		char *name = psprintf("partition%d", i);

		json_add_text(values, "name", name);
		json_add_int64(values, "number", i);
		json_add_int64(values, "grid_size", count);
		add_partition(parent, &(Partition){name, json_end(values),
										   slices != NIL ? list_nth(slices, i) : NULL});
	}
}

/* On a node, the list is the one partition that the manager has sent. */
static void
list_shipped(Parent *parent, StepRun *run)
{
	add_partition(parent, &(Partition){json_require_text(run->definition, "partition_name"),
									   json_require_object(run->definition, "partition_bindings"),
									   json_get_object(run->definition, "partition_slice")});
}

static Jsonb *
store_list(Parent *parent, StepRun *run)
{
	JsonbParseState *state = json_begin();
	char *repeated;

	parent->count = 0;
	if (parent->partitioner != NULL)
		(void) statement_run(parent->partitioner,
							 &(StatementCall){NULL, begin_listing, add_listed, parent});
	else if (parent->grid_size > 0)
		list_grid(parent, run);
	else
		list_shipped(parent, run);
	repeated = partitions_repeated_name(parent->run_id);
	if (repeated != NULL)
		ereport(ERROR,
				errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("more than one partition is named \"%s\"", repeated),
				errhint("The first column of the partitioner must be unique."));
	json_add_int64(state, "partitions", parent->count);
	json_add_text(state, "columns", parent->columns);
	json_add_bool(state, "has_nodes", json_get(run->definition, "nodes") != NULL);
	return json_end(state);
}

static void
open_parent(StepBody *body, StepRun *run)
{
	Parent *parent = (Parent *) body;

	parent->run_id = run->record.run_id;
	parent->state = json_copy(parent->context, run->record.reader_state);
}

static bool
run_parent_chunk(StepBody *body, StepRun *run)
{
	Parent *parent = (Parent *) body;

	if (parent->state == NULL)
		run->record.reader_state = json_copy(parent->context, store_list(parent, run));
	else
		run->record.tally.skips = partitions_skips(run->job_run->execution->instance_id,
												   parent->run_id);
	if (parent->state != NULL && json_get(run->definition, "nodes") != NULL)
		units_forget(parent->run_id);
	return parent->state != NULL;
}

static bool
end_parent_chunk(StepBody *body, StepRun *run, const ErrorData *error)
{
	Parent *parent = (Parent *) body;

	if (error == NULL && parent->state == NULL)
		parent->state = run->record.reader_state;
	return false;
}

typedef struct Preparation
{
	JobRun *job_run;
	Jsonb *assignment;
	int number;
	StepStart start;
	bool is_complete;
	MemoryContext context;
} Preparation;

/* An attempt, as converting the values may run the checks of a domain. */
static void
prepare_partition(void *argument)
{
	Preparation *work = argument;
	StepStart *start = &work->start;
	int64 run_id = json_get_int64(work->assignment, "run");
	Partition *partition;
	Bindings *bindings;
	PastStep *past;

	MemoryContextSwitchTo(work->context);
	partition = partitions_get(run_id, work->number);
	start->place = (StepPlace){psprintf("%s:%s", start->step->name, partition->name),
							   (int) json_get_int64(work->assignment, "pass"),
							   json_get_int64(work->assignment, "parent")};
	start->slice = partition->slice;
	past = steps_find(work->job_run->execution->instance_id, start->place.name, true, LATEST_PASS);
	if (past != NULL && past->id > run_id)
	{
		start->place.resumed_id = past->id;
		work->is_complete = strcmp(past->status, "COMPLETED") == 0;
	}

	PushActiveSnapshot(GetTransactionSnapshot());
	start->bindings = bindings = bind_partition(work->job_run->bindings,
												json_get_text(work->assignment, "columns"));
	bindings_assign_scope(bindings, BINDINGS_PARTITION, partition->bindings);
	PopActiveSnapshot();
}

static void
run_partitions(JobRun *job_run, const StoredStep *step, Crew *crew, bool is_helper)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "batch partition",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	int number;

	while (!attempt_stop_requested() && !(is_helper && crew_spares_me(crew)) &&
		   (number = crew_take_unit(crew)) >= 0)
	{
		Preparation work = {job_run, crew_assignment(crew),
							number,	 {step, .crew = crew, .leads_crew = !is_helper},
							false,	 scratch};
		ErrorData *error = attempt_run(prepare_partition, &work);
		Outcome outcome = error != NULL	   ? outcome_of_error(error) :
						  work.is_complete ? (Outcome){0} :
											 step_execute(job_run, &work.start);

		if (outcome.error != NULL)
			crew_report_error(crew, number, outcome.error);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

void
partitioned_assist(JobRun *job_run, int step, Crew *crew)
{
	run_partitions(job_run, list_nth(job_run->job->steps, step), crew, true);
}

/* If a partition has stopped, so have we, and the chunk that would complete us is refused. */
static ErrorData *
delegate_partitions(StepBody *body, StepRun *run)
{
	Parent *parent = (Parent *) body;
	JsonbParseState *assignment;
	Crew *crew;
	Jsonb *error;

	if (parent->state == NULL)
		return NULL;
	if (json_get(run->definition, "nodes") != NULL)
		return remote_partitions_run(run, parent->state);
	assignment = job_run_begin_assignment(run->job_run, CREW_PARTITIONS, run->step);
	json_add_all(assignment, parent->state);
	json_add_int64(assignment, "run", parent->run_id);
	json_add_int64(assignment, "parent", run->record.id);
	json_add_int64(assignment, "pass", run->start->place.pass);
	crew = crew_create(json_end(assignment), 0);
	crew_set_units(crew, (int) json_get_int64(parent->state, "partitions"));

	run_partitions(run->job_run, run->step, crew, false);
	error = crew_await(crew, attempt_spread_stop);
	crew_disband(crew);
	return error != NULL ? json_to_error(error) : NULL;
}

StepBody *
partitioned_create(Jsonb *definition, const Bindings *bindings)
{
	Parent *parent = palloc0(sizeof(Parent));
	char *partitioner = json_get_text(definition, "partitioner");

	parent->base = (StepBody){NULL, open_parent, run_parent_chunk, end_parent_chunk,
							  .delegate = delegate_partitions};
	parent->grid_size = (int) json_get_number(definition, "grid_size", 0, 1, 100000);
	if (partitioner != NULL && parent->grid_size > 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a step cannot have both a partitioner and a grid_size"));
	if (partitioner != NULL)
		parent->partitioner = statement_parse_select(partitioner, "partitioner", bindings);
	parent->columns = json_get_text(definition, "partition_columns");
	if (parent->columns == NULL)
		parent->columns = GRID_COLUMNS;
	parent->bindings = bindings;
	parent->context = CurrentMemoryContext;
	return &parent->base;
}
