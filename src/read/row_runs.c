/*
 * row_runs.c
 *	  Gives a collector many rows at once, and makes them in their places in the chunk.
 *
 * Any row that could end the chunk, or is tied to the last, is left to row_collector.c.
 */
#include "postgres.h"

#include "access/htup_details.h"

#include "read/row_runs.h"

/* Tuples that have been sorted lie where the processor cannot foresee. */
#define PREFETCH_DISTANCE 8
#define PREFETCH_BYTES 192

/* Estimates how many more rows the chunk will take. */
double
row_runs_room(const RowCollector *collector)
{
	const Items *items = &collector->chunk->items;
	double total = collector->limits.records;

	if (items->count > 0)
		total = Min(total, (double) items->count * (double) collector->limits.bytes /
							   (double) items_size(items));
	return Max(total - items->count, 0);
}

static inline bool
has_room(const RowCollector *collector)
{
	const Items *items = &collector->chunk->items;

	return items->count < items->capacity && items->count < collector->keys.capacity &&
		   items->count < collector->limits.records && items_size(items) < collector->limits.bytes;
}

/* Returns false if the row needs more care. */
static inline bool
add_tuple(RowCollector *collector, HeapTuple tuple, const Deformer *deformer)
{
	Chunk *chunk = collector->chunk;
	int index = chunk->items.count;
	Datum *values = items_values(&chunk->items, index);
	bool *nulls = items_nulls(&chunk->items, index);
	KeyValue key = key_of_item(&collector->keys, index);
	char *copy = NULL;

	if (HeapTupleHasExternal(tuple) ||
		HeapTupleHeaderGetNatts(tuple->t_data) < chunk->items.desc->natts)
		return false;
	if (collector->references != NIL)
		copy = memcpy(arena_alloc(&chunk->items.arena, tuple->t_len), tuple->t_data, tuple->t_len);
	deform_tuple(deformer, tuple->t_data, copy, values, nulls);
	for (int i = 0; i < collector->keys.desc->natts; i++)
	{
		key.values[i] = values[collector->key_positions[i]];
		key.nulls[i] = nulls[collector->key_positions[i]];
	}
	if (index > 0 && key_equal(collector->key, key, key_of_item(&collector->keys, index - 1)))
		return false;
	chunk->faults[index] = NULL;
	chunk->tied[index] = false;
	chunk->items.count = collector->keys.count = index + 1;
	return true;
}

/* The tuples have the items' columns.  Stops once the chunk is full. */
void
row_runs_add_tuples(RowCollector *collector, HeapTuple *tuples, int count, const Deformer *deformer)
{
	Datum values[MaxHeapAttributeNumber];
	bool nulls[MaxHeapAttributeNumber];

	for (int i = 0; i < count && !collector->is_full; i++)
	{
		if (i + PREFETCH_DISTANCE < count)
			prefetch_memory(tuples[i + PREFETCH_DISTANCE], PREFETCH_BYTES);
		if (likely(collector->chunk->ties == TIES_NONE && has_room(collector) &&
				   add_tuple(collector, tuples[i], deformer)))
			continue;
		heap_deform_tuple(tuples[i], collector->desc, values, nulls);
		(void) row_collector_add(collector, values, nulls);
	}
}

/* Fills an empty chunk, whose items are an integer key, with consecutive values. */
void
row_runs_add_numbers(RowCollector *collector, int64 first, int count)
{
	Chunk *chunk = collector->chunk;
	Items *keys = &collector->keys;
	bool is_wide = TupleDescAttr(keys->desc, 0)->attlen == sizeof(int64);

	Assert(chunk->items.count == 0 && chunk->items.desc->natts == 1);
	while (chunk->items.capacity < count)
		chunk_grow(chunk);
	while (keys->capacity < count)
		items_grow(keys);
	for (int i = 0; i < count; i++)
		keys->values[i] = chunk->items.values[i] = is_wide ? Int64GetDatum(first + i) :
															 Int32GetDatum((int32) (first + i));
	memset(keys->nulls, false, count);
	memset(chunk->items.nulls, false, count);
	memset(chunk->tied, false, count);
	memset(chunk->faults, 0, sizeof(Fault *) * count);
	chunk->items.count = keys->count = count;
	collector->is_full = true;
}
