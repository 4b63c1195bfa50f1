/*
 * chunk_stream.c
 *	  Writes a chunk of good records while it is still being read.
 *
 * A whole chunk would not fit the processor's cache, and its bounded memory would have
 * it commit far more often than it needs to.  So the writer's one statement reads small
 * parts, each of which replaces the last.  That leaves nothing to search for a bad item
 * in: the chunk ends before a part with a fault, and an error has it redone as a whole.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "engine/chunk_step.h"
#include "exec/context.h"
#include "ipc/turns.h"

#define PART_BYTES ((Size) 256 * 1024)

typedef struct Parts
{
	ItemRange range; /* first, for next_part() to find the rest */
	ChunkStep *step;
	StepRun *run;
	TimestampTz deadline;
	Settled settled;
	bool was_asked;
} Parts;

/* Nothing may need to see the items together. */
bool
chunk_stream_suits(const ChunkStep *step)
{
	const Pipeline *pipeline = &step->pipeline;

	return step->reader->pass != NULL && pipeline->writer->only_adds && step->checks == NIL &&
		   (pipeline->processor == NULL || pipeline->is_absorbed) && pipeline->listeners == NULL &&
		   step->size.fixed == 0 && !turn_is_taken() && !step->streaming.is_ruled_out &&
		   step->isolation.screened_chunks == 0;
}

/* Returns true if the next chunk is to be streamed, and gives the limits of its first part. */
bool
chunk_stream_plan(const ChunkStep *step, ChunkLimits *limits)
{
	if (!chunk_stream_suits(step) || !step->reader->can_pass || step->streaming.follows_faults)
		return false;
	*limits = (ChunkLimits){step->size.next, PART_BYTES};
	return true;
}

/* Returns false, and changes nothing, unless all of the part is to be written. */
static bool
admit_part(Parts *parts)
{
	const Chunk *chunk = parts->step->chunk;
	SkipTally tally = parts->settled.tally;
	const char *refusal;

	if (chunk->fault_count > 0 || chunk->items.desc != parts->step->desc ||
		policy_admit(&parts->run->policy, &tally, chunk->faults, 0, chunk->items.count, &refusal) <
			chunk->items.count)
		return false;
	parts->settled.tally = tally;
	parts->range.end = parts->settled.count = chunk->items.count;
	return true;
}

static int
records_left(const Parts *parts)
{
	const Chunk *chunk = parts->step->chunk;

	return chunk->ends_input || !parts->step->reader->can_pass ?
			   0 :
			   parts->step->size.next - parts->settled.passed - chunk->items.count;
}

static bool
next_part(ItemRange *range)
{
	Parts *parts = (Parts *) range;
	ChunkStep *step = parts->step;
	ChunkLimits limits = {records_left(parts), PART_BYTES};
	TimestampTz start = GetCurrentTimestamp();
	MemoryContext caller;

	parts->was_asked = true;
	if (limits.records <= 0 || start >= parts->deadline)
		return false;

	caller = MemoryContextSwitchTo(step->chunk->context);
	step->streaming.is_reading = true;
	step->reader->pass(step->reader, step->chunk);
	parts->run->record.tally = parts->settled.tally;
	parts->settled.passed += parts->settled.count;
	range->end = parts->settled.count = 0;
	chunk_reset(step->chunk);
	context_choose_input(true);
	step->reader->read(step->reader, step->chunk, limits);
	context_choose_input(false);
	step->streaming.is_reading = false;
	step->streaming.read_usecs += GetCurrentTimestamp() - start;
	MemoryContextSwitchTo(caller);
	return admit_part(parts) && range->end > 0;
}

/*
 * Writes the part that has been read, and those that follow.  The last is left in the
 * chunk, to be saved.  Returns false, having done nothing, if the part needs the usual way.
 */
bool
chunk_stream_write(ChunkStep *step, StepRun *run, Settled *settled)
{
	Writer *writer = step->pipeline.writer;
	Parts parts = {{&step->chunk->items, .current = -1, .next_part = next_part},
				   step,
				   run,
				   GetCurrentTimestamp() + CHUNK_TARGET_USECS,
				   {.tally = run->record.tally}};
	MemoryContext caller;

	/* The part may have brought a new shape, for which the processor is not absorbed. */
	if (!chunk_stream_suits(step) || records_left(&parts) <= 0 || !admit_part(&parts) ||
		parts.settled.count == 0)
		return false;

	/* The chunk's own context is emptied for each part. */
	caller = MemoryContextSwitchTo(CurTransactionContext);
	step->streaming.is_writing = true;
	parts.settled.items.written = writer->write(writer, &parts.range);
	step->streaming.is_writing = false;
	MemoryContextSwitchTo(caller);

	/* A plan that does not read its items just once, in order, has seen only the first part. */
	step->streaming.is_ruled_out = !parts.was_asked;
	*settled = parts.settled;
	settled->items.filtered = Max(settled->passed + settled->count - settled->items.written, 0);
	return true;
}

/*
 * After the chunk's transaction.  Returns true if its error only calls for the usual way.
 * Going back may mean unpacking a file from its start, so it is risked only once.
 * A cancellation would not come again.
 */
bool
chunk_stream_end(ChunkStep *step, const StepRun *run, const ErrorData *error)
{
	Streaming last = step->streaming;

	step->streaming = (Streaming){last.is_ruled_out || error != NULL, step->chunk->fault_count > 0};
	return error != NULL && last.is_writing && error->sqlerrcode != ERRCODE_QUERY_CANCELED &&
		   (last.is_reading || policy_blames_item(&run->policy, error));
}
