/*
 * chunk_size.c
 *	  Sizes chunks to commit about four times a second, in bounded memory.
 *
 * An adaptive chunk starts small, in case items are slow.
 */
#include "postgres.h"

#include "datatype/timestamp.h"

#include "engine/chunk_size.h"
#include "exec/items_function.h"
#include "value/json.h"

#define FIRST_RECORDS 128
#define GROWTH 8
#define TARGET_BYTES ((Size) 12 * 1024 * 1024)

/* Workers wait for each other's chunks, and at the end all but one are idle. */
#define SHARED_TARGET_USECS 60000

/* Sending items to Citus takes round trips for each shard, which no smaller chunk would spare. */
#define DISTRIBUTED_TARGET_USECS 2000000
#define DISTRIBUTED_TARGET_BYTES (4 * TARGET_BYTES)

/* Narrow items take more memory beside their values than in them. */
#define MAX_ADAPTIVE_RECORDS 200000

/* Those of a streamed chunk take none, but for their entries in the queue of triggers. */
#define MAX_STREAMED_RECORDS 1000000

/* It also watches the clock. */
#define STREAMED_GROWTH 64

/* A chunk is rolled back once it has changed this many times the rows that it should. */
#define BUDGET_MARGIN 4

static bool
is_distributed(const ChunkSize *size)
{
	return items_function_calls() > size->earlier_calls;
}

static double
target_usecs(const ChunkSize *size)
{
	return is_distributed(size) ? DISTRIBUTED_TARGET_USECS : CHUNK_TARGET_USECS;
}

static Size
target_bytes(const ChunkSize *size)
{
	return is_distributed(size) ? DISTRIBUTED_TARGET_BYTES : TARGET_BYTES;
}

static int
bounded(const ChunkSize *size, double records)
{
	return (int) Max(1, Min(records, size->fixed > 0 ? Min(size->fixed, CHUNK_MAX_RECORDS) :
													   MAX_ADAPTIVE_RECORDS));
}

ChunkSize
chunk_size_begin(Jsonb *definition, const FaultPolicy *policy, double rows_per_second)
{
	ChunkSize size = {
		.fixed = (int) json_get_number(definition, "chunk_size", 0, 1, PG_INT32_MAX),
		.most_rows = rows_per_second * CHUNK_TARGET_USECS / USECS_PER_SEC,
		.earlier_calls = items_function_calls(),
		.change_budget = (int64) 2 * FIRST_RECORDS,
	};

	/* With no limit, the first chunk should show whether every item fails. */
	double first = policy->skip_limit == NO_SKIP_LIMIT ? CHUNK_MAX_FAULTS : FIRST_RECORDS;

	size.next = bounded(&size, size.fixed > 0	  ? size.fixed :
							   size.most_rows > 0 ? Min(first, size.most_rows) :
													first);
	size.change_budget = Max(size.change_budget, size.next);
	return size;
}

ChunkLimits
chunk_size_limits(const ChunkSize *size)
{
	return (ChunkLimits){bounded(size, size->next),
						 size->fixed > 0 ? CHUNK_MAX_BYTES : target_bytes(size), size->fixed > 0};
}

/* A cut may hold more than it was meant to, and what is left of it would be done alone. */
ChunkLimits
chunk_size_cut_limits(const ChunkSize *size)
{
	return size->fixed > 0 ? chunk_size_limits(size) :
							 (ChunkLimits){2 * size->next, 2 * target_bytes(size)};
}

void
chunk_size_tune(ChunkSize *size, Jsonb *definition, double rows_per_second)
{
	ChunkSize tuned;

	if (definition == size->definition)
		return;
	tuned = chunk_size_begin(definition, &(FaultPolicy){0}, rows_per_second);
	if (tuned.fixed != size->fixed || tuned.most_rows != size->most_rows)
		*size = tuned;
	size->definition = definition;
}

/* Returns 0 for none: a smaller chunk could not change fewer rows. */
int64
chunk_size_change_budget(const ChunkSize *size)
{
	int64 budget = size->change_budget;

	if (size->most_rows > 0)
		budget = Min(budget, (int64) Max(size->most_rows, 1) * BUDGET_MARGIN);
	return size->fixed == 0 && size->next > budget ? budget : 0;
}

void
chunk_size_exceeded_budget(ChunkSize *size)
{
	size->next = bounded(size, (double) chunk_size_change_budget(size) / BUDGET_MARGIN);
}

/* The chunk that changed the most rows is the best guide to what a row costs. */
static void
adapt_budget(ChunkSize *size, const ChunkMeasure *chunk, double scale)
{
	if (chunk->rows < size->most_changed && scale >= 1)
		return;
	size->most_changed = chunk->rows;
	size->change_budget =
		(int64) Max(2 * FIRST_RECORDS,
					(double) chunk->rows * Min(2 * GROWTH, scale * BUDGET_MARGIN));
}

void
chunk_size_adapt(ChunkSize *size, const ChunkMeasure *chunk)
{
	double count = chunk->settled;
	double scale = target_usecs(size) / (double) Max(chunk->usecs, 1);
	double next = size->next;

	if (chunk->settled == 0)
		return;
	adapt_budget(size, chunk, scale);

	/* What is read past the point where a chunk must end is read in vain. */
	if (chunk->settled < chunk->records)
		next = count * 1.5 + 1;
	else if (chunk->settled >= size->next)
		next *= chunk->has_faults ? 2 : chunk->may_stream ? STREAMED_GROWTH : GROWTH;

	if (size->fixed == 0 && (chunk->settled >= size->next || scale < 1))
		next = Min(next, count * scale);
	if (size->fixed == 0 && chunk->processed_bytes > 0)
		next = Min(next, count * target_bytes(size) / (double) chunk->processed_bytes);
	if (size->fixed == 0 && size->most_rows > 0 && chunk->rows > 0)
		next = Min(next, count * size->most_rows / (double) chunk->rows);
	size->next = chunk->may_stream ? (int) Max(1, Min(next, MAX_STREAMED_RECORDS)) :
									 bounded(size, next);
}

/* A cut is made by a guess, or before a filter, so its size is only scaled. */
void
chunk_size_adapt_cut(ChunkSize *size, const ChunkMeasure *chunk, bool took_all)
{
	double target = is_distributed(size) ? DISTRIBUTED_TARGET_USECS : SHARED_TARGET_USECS;
	double scale = target / (double) Max(chunk->usecs, 1);

	adapt_budget(size, chunk, scale);
	scale = size->fixed > 0 ? GROWTH : Min(scale, chunk->has_faults ? 1.25 : GROWTH);
	if (size->fixed == 0 && chunk->processed_bytes > 0)
		scale = Min(scale, (double) target_bytes(size) / (double) chunk->processed_bytes);
	if (size->fixed == 0 && size->most_rows > 0 && chunk->rows > 0)
		scale = Min(scale, size->most_rows / (double) chunk->rows);
	size->next = bounded(size, took_all ? size->next * scale + 0.5 :
										  Min(size->next * scale, chunk->settled * 0.8));
}
