/*
 * remote_chunks.c
 *	  Reads a step's chunks here, and has nodes process and write them.
 *
 * It wraps a chunk step that writes nothing.  Each chunk's items are stored as a unit
 * together with the reader's checkpoint, so to the reader they are written; from there
 * they are sent until their node says that it has completed them.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "utils/snapmgr.h"

#include "engine/attempt.h"
#include "engine/chunk_step.h"
#include "engine/fleet.h"
#include "engine/remote.h"
#include "engine/step_kinds.h"
#include "exec/table_ref.h"
#include "read/shipped.h"
#include "value/json.h"

/* So many chunks wait for a node beside those that it works on, so that it need not. */
#define SPARE_CHUNKS 1

typedef struct RemoteChunks
{
	StepBody base;
	StepBody *reading;
	Writer writer;
	char *target; /* of a table writer, or NULL */
	Fleet *fleet;
	bool is_connected;
	bool has_read_all;

	/* Of the current chunk */
	FleetNode *node;
	bool has_unit;
	bool is_last;
} RemoteChunks;

static RemoteChunks *
owner_of(Writer *writer)
{
	return (RemoteChunks *) ((char *) writer - offsetof(RemoteChunks, writer));
}

/* A table of the same name here tells the reader which columns to expect. */
static List *
local_columns(Writer *writer)
{
	char *target = owner_of(writer)->target;
	Oid table = target != NULL ?
					RangeVarGetRelid(table_ref_parse_name(target), AccessShareLock, true) :
					InvalidOid;

	return OidIsValid(table) ? columns_of_table(table) : NIL;
}

static void
take_any_shape(Writer *writer, TupleDesc desc, Bitmapset *untyped)
{
}

static List *
no_statements(Writer *writer)
{
	return NIL;
}

static int64
take_all(Writer *writer, ItemRange *range)
{
	return range_count(range);
}

static void
check_remote_chunks(StepBody *body, bool follows_tasklet)
{
	StepBody *reading = ((RemoteChunks *) body)->reading;

	reading->check(reading, follows_tasklet);
}

static SkipTally
stored_tally(const StepRun *run)
{
	StepRecord record = {run->record.id};

	steps_load_checkpoint(&record);
	return record.tally;
}

/* A chunk may use what is left of the budget.  So may others at the same time. */
static Jsonb *
begin_chunk(Fleet *fleet, const Unit *unit, const FleetNode *node, int64 *step_execution_id)
{
	const StepRun *run = fleet->run;
	int64 limit = run->policy.skip_limit;
	JsonbParseState *tuning = json_begin();

	*step_execution_id = run->record.id;
	json_add_int64(tuning, "skip_limit",
				   limit == NO_SKIP_LIMIT ? limit :
											Max(limit - stored_tally(run).skips, 0) + unit->skips);
	return json_end(tuning);
}

static void
end_remote_chunk(Fleet *fleet, int64 step_execution_id, Outcome outcome, Jsonb *report)
{
	RemoteChunks *step = fleet->argument;
	int64 items = json_get_int64(report, "read_count");

	fleet->is_draining |= outcome.error != NULL;
	if (items > 0)
		step->writer.usecs_per_item = (double) (json_get_int64(report, "read_usecs") +
												json_get_int64(report, "process_usecs") +
												json_get_int64(report, "write_usecs") + 1) /
									  (double) items;
}

static void
open_remote_chunks(StepBody *body, StepRun *run)
{
	RemoteChunks *step = (RemoteChunks *) body;
	JsonbParseState *reader = json_begin();
	JsonbParseState *overrides = json_begin();

	step->has_read_all = json_get_bool(run->record.writer_state, "has_read_all", false);
	if (!step->has_read_all)
		step->reading->open(step->reading, run);
	((ChunkStep *) step->reading)->pipeline.listeners = NULL;

	json_add_text(reader, "reader", "shipped");
	json_add_texts(reader, "group_by", ((ChunkStep *) step->reading)->reader->group_by);
	json_add_jsonb(overrides, "reader", json_end(reader));
	step->fleet = fleet_create(run, UNITS_OF_CHUNKS, json_end(overrides));
	step->fleet->begin_unit = begin_chunk;
	step->fleet->end_unit = end_remote_chunk;
	step->fleet->argument = step;
}

/* Returns once a node has room for another chunk, or all have ended. */
static ErrorData *
await_room(StepBody *body, StepRun *run)
{
	RemoteChunks *step = (RemoteChunks *) body;
	Fleet *fleet = step->fleet;
	bool may_wait = false;

	if (!step->is_connected)
		fleet_connect(fleet);
	step->is_connected = true;
	for (bool is_busy = true; is_busy; may_wait = true)
	{
		is_busy = fleet_advance(fleet, may_wait);
		step->node = fleet_free_node(fleet, SPARE_CHUNKS);
		if (step->node != NULL && !step->has_read_all && fleet->error == NULL &&
			!attempt_stop_requested())
			break;
	}
	return fleet->error;
}

static void
require_within_limits(const StepRun *run, bool is_end)
{
	const char *refusal = policy_judge_totals(&run->policy, &run->record.tally, is_end);

	if (refusal != NULL)
		ereport(ERROR,
				errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("too many records have been skipped"),
				errdetail_internal("%s", refusal));
}

/* The nodes count what is written and filtered. */
static bool
read_and_pin(StepBody *body, StepRun *run)
{
	RemoteChunks *step = (RemoteChunks *) body;
	JsonbParseState *state = json_begin();

	step->has_unit = step->is_last = false;
	run->record.tally = stored_tally(run);
	require_within_limits(run, step->has_read_all);
	if (step->has_read_all)
	{
		units_forget(run->record.run_id);
		return true;
	}

	step->is_last = step->reading->run_chunk(step->reading, run);
	step->has_unit = run->record.counts.written > 0;
	run->record.counts.written = 0;
	PushActiveSnapshot(GetTransactionSnapshot());
	if (step->has_unit)
		fleet_pin(step->fleet, step->node,
				  shipped_encode(((ChunkStep *) step->reading)->chunk, run->items.end));
	PopActiveSnapshot();
	json_add_bool(state, "has_nodes", true);
	json_add_bool(state, "has_read_all", step->is_last);
	run->record.writer_state = json_copy(((ChunkStep *) step->reading)->chunk->context,
										 json_end(state));
	return false;
}

static bool
end_reading(StepBody *body, StepRun *run, const ErrorData *error)
{
	RemoteChunks *step = (RemoteChunks *) body;
	bool again = !step->has_read_all && step->reading->end_chunk(step->reading, run, error);

	if (error == NULL && step->has_unit)
		fleet_note_pinned(step->fleet, step->node);
	step->has_read_all |= error == NULL && step->is_last;
	return again;
}

/* However the step ends, what is under way is seen to its end, and adopted. */
static void
drain(StepBody *body)
{
	Fleet *fleet = ((RemoteChunks *) body)->fleet;

	fleet->is_draining = true;
	while (fleet_advance(fleet, true))
		continue;
}

StepBody *
remote_chunks_create(Jsonb *definition, const Bindings *bindings)
{
	RemoteChunks *step = palloc0(sizeof(RemoteChunks));
	ChunkStep *whole = (ChunkStep *) chunk_step_create(definition, bindings);
	JsonbParseState *reading = json_begin();

	if (whole->pipeline.writer->finish != NULL)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot send the chunks of a step that writes a file to nodes"),
				errhint("Give each node partitions, with a file for each."));
	if (whole->reader->consumes)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot send the rows of a queue to nodes"),
				errdetail("Those under way would be lost if the instance were abandoned."),
				errhint("Move them to a table in one step, and send that to the nodes in the next."));
	if (json_get(json_require_object(definition, "reader"), "move_to") != NULL)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot use move_to in a step that sends its chunks to nodes"),
				errdetail("A file would be moved before the nodes have written its rows."),
				errhint("Give each node partitions, with a file for each."));
	json_add(reading, "chunk_size", json_get(definition, "chunk_size"));
	step->target = json_get_text(json_require_object(definition, "writer"), "target");
	step->writer = (Writer){.columns = local_columns,
							.set_shape = take_any_shape,
							.statements = no_statements,
							.write = take_all,
							.usecs_per_item = -1};
	step->reading = chunk_step_assemble(json_end(reading), whole->reader, &step->writer, bindings);
	step->base = (StepBody){check_remote_chunks, open_remote_chunks,	 read_and_pin,
							end_reading,		 .delegate = await_room, .wind_up = drain,
							.is_throttled = true};
	return &step->base;
}
