/*
 * chunk_share.c
 *	  What a chunk must do besides, when several workers share its step.
 *
 * It is read, processed and written on the guess that the earlier chunks make no
 * difference to it.  When its turn has come it takes their checkpoint, and is redone if
 * the guess was wrong: if it began elsewhere than they ended, or its skips exceed a limit,
 * or the context has changed.  A redone chunk is the head, and runs as with one worker.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "engine/checks.h"
#include "engine/chunk_step.h"
#include "exec/context.h"
#include "exec/table_use.h"
#include "ipc/turns.h"
#include "read/held_reader.h"

#define MAX_PATIENCE 64

/* Returns NULL, or a table in which a chunk would have to see the work of earlier ones. */
static const char *
find_dependency(ChunkStep *step)
{
	List *statements = list_concat(checks_statements(step->checks),
								   step->pipeline.writer->statements(step->pipeline.writer));
	List *uses;
	ListCell *cell;

	if (step->pipeline.processor != NULL)
		statements = lappend(statements, step->pipeline.processor->select);
	uses = list_concat(table_use_of_statements(statements), step->reader->other_uses);
	foreach(cell, uses)
	{
		Oid table = ((TableUse *) lfirst(cell))->table;
		int actions = table_use_sum(uses, table).actions;
		bool is_own = OidIsValid(step->reader->own_table) &&
					  table_use_overlap(table, step->reader->own_table);

		if (((actions & TABLE_READ) && (actions & TABLE_WRITE)) ||
			((actions & TABLE_SEARCH) && (actions & TABLE_INSERT)) ||
			((actions & TABLE_RETEST) && !is_own))
			return get_rel_name(table);
	}
	return NULL;
}

/* For a step that has a shape.  Workers that only tune has asked for are not required. */
void
chunk_share_judge(ChunkStep *step, bool is_required)
{
	const char *table;

	PushActiveSnapshot(GetTransactionSnapshot());
	table = find_dependency(step);
	PopActiveSnapshot();
	step->sharing.is_judged = true;
	step->sharing.is_possible = table == NULL;
	if (table != NULL)
		ereport(is_required ? ERROR : WARNING,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot use several workers for a step that both reads and writes table \"%s\"", table),
				errdetail("A chunk would not see what the chunks before it have written."),
				errhint("Use one worker, or partitions that do not depend on each other."));
}

bool
chunk_share_offer(StepBody *body, StringInfo place)
{
	ChunkStep *step = (ChunkStep *) body;

	return step->sharing.is_possible && !step->is_finishing && step->reader->place != NULL &&
		   step->reader->place(step->reader, place);
}

void
chunk_share_withdraw(StepBody *body)
{
	ChunkStep *step = (ChunkStep *) body;
	MemoryContext caller = MemoryContextSwitchTo(step->context);

	step->sharing.last_place = turn_committed_place();
	MemoryContextSwitchTo(caller);
}

static void
follow(ChunkStep *step, StepRun *run, StringInfo place, Chunk *chunk)
{
	StepRecord *record = &run->record;

	steps_load_checkpoint(record);
	chunk_step_take_states(step, record->reader_state, record->writer_state);
	place->cursor = 0;
	if (!step->reader->follow(step->reader, place, chunk))
		chunk_redo();
}

/* Before a chunk is read, shared or not.  Returns its limits. */
ChunkLimits
chunk_share_begin(ChunkStep *step, StepRun *run)
{
	Reader *reader = step->reader;
	ChunkLimits limits = chunk_size_limits(&step->size);

	if (step->sharing.last_place != NULL)
	{
		(void) reader->cut(reader, NULL, limits, NULL);
		follow(step, run, step->sharing.last_place, NULL);
		step->has_held = held_reader_has_items(run->record.run_id);
	}
	if (turn_is_cutting())
	{
		StringInfo end = makeStringInfo();
		bool has_more = reader->cut(reader, turn_cut_place(), limits, end);

		turn_pass_cut(has_more ? end : NULL);
		if (!has_more)
			chunk_redo();
		limits = chunk_size_cut_limits(&step->size);
	}
	if (turn_is_taken() && !run->is_speculating && !step->sharing.has_followed)
		follow(step, run, turn_committed_place(), NULL);
	return limits;
}

void
chunk_share_before_writing(ChunkStep *step, const StepRun *run)
{
	if (step->sharing.turns_to_wait > 0)
		turn_await();
	step->pipeline.is_ahead = turn_is_ahead() ||
							  (run->is_speculating && IsolationUsesXactSnapshot());
}

/* Waits for the chunk's turn, and holds what it has settled against the true checkpoint. */
void
chunk_share_settle(ChunkStep *step, StepRun *run, Settled *settled)
{
	Chunk *chunk = step->chunk;
	const char *refusal;

	if (!turn_is_taken() || step->sharing.has_followed)
		return;
	turn_await();
	follow(step, run, turn_committed_place(), chunk);
	settled->tally = run->record.tally = chunk_step_tally(chunk, run->record.tally);
	if (policy_admit(&run->policy, &settled->tally, chunk->faults, 0, settled->count, &refusal) <
			settled->count ||
		(run->is_speculating && (settled->refusal != NULL || context_is_stale())))
		chunk_redo();
}

/* After the chunk's transaction.  The turn lasts until all that was cut has committed. */
void
chunk_share_end(ChunkStep *step, const StepRun *run, const ErrorData *error)
{
	Sharing *sharing = &step->sharing;

	if (error == NULL)
		sharing->last_place = NULL;
	if (!turn_is_taken())
		return;
	if (run->is_speculating && error != NULL)
		sharing->turns_to_wait = sharing->patience = Min(2 * sharing->patience + 1, MAX_PATIENCE);
	else if (run->is_speculating && sharing->turns_to_wait > 0)
		sharing->turns_to_wait--;
	else if (run->is_speculating)
		sharing->patience /= 2;
	if (error != NULL)
		return;

	sharing->has_followed = !sharing->ends_cut;
	if (sharing->ends_cut)
	{
		StringInfo place = makeStringInfo();

		(void) step->reader->place(step->reader, place);
		turn_pass(place);
	}
}
