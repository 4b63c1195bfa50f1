/*
 * row_collector.c
 *	  The last step of every reader of rows.
 *
 * Values are copied, as the chunk outlives the statement and its snapshot.
 */
#include "postgres.h"

#include "access/htup_details.h"

#include "read/row_collector.h"

static List *
columns_by_reference(TupleDesc desc)
{
	List *columns = NIL;

	for (int i = 0; i < desc->natts; i++)
	{
		if (!TupleDescAttr(desc, i)->attbyval)
			columns = lappend_int(columns, i);
	}
	return columns;
}

/* Lives as long as the current memory context. */
RowCollector *
row_collector_create(const char *source, Key *key, Ties ties, int hidden)
{
	RowCollector *collector = palloc(sizeof(RowCollector));

	*collector = (RowCollector){source, key, ties, hidden, .context = CurrentMemoryContext};
	items_init(&collector->keys);
	collector->key_references = key != NULL ? columns_by_reference(key->desc) : NIL;
	return collector;
}

static bool
has_shape(const RowCollector *collector, TupleDesc rows)
{
	bool same = collector->desc != NULL &&
				rows->natts == collector->desc->natts + collector->hidden;

	for (int i = 0; same && i < collector->desc->natts; i++)
	{
		Form_pg_attribute before = TupleDescAttr(collector->desc, i);
		Form_pg_attribute now = TupleDescAttr(rows, i);

		same = now->atttypid == before->atttypid && now->atttypmod == before->atttypmod &&
			   now->attcollation == before->attcollation &&
			   strcmp(NameStr(now->attname), NameStr(before->attname)) == 0;
	}
	return same;
}

static void
find_key(RowCollector *collector, TupleDesc rows)
{
	for (int i = 0; collector->key != NULL && i < collector->key->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(collector->key->desc, i);
		int position = collector->hidden > 0 ? rows->natts - collector->hidden + i :
											   columns_position(rows, NameStr(column->attname));

		if (position < 0 || TupleDescAttr(rows, position)->atttypid != column->atttypid ||
			TupleDescAttr(rows, position)->attcollation != column->attcollation)
			ereport(ERROR,
					errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("key column \"%s\" has changed while the step was running",
						   NameStr(column->attname)));
		collector->key_positions[i] = position;
	}
}

/* The source may have been altered between two chunks; the step then follows it. */
void
row_collector_set_shape(RowCollector *collector, TupleDesc rows)
{
	MemoryContext caller;

	find_key(collector, rows);
	if (has_shape(collector, rows))
		return;
	if (collector->chunk != NULL && collector->chunk->items.count > 0)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the reader's columns have changed while the step was running"));
	caller = MemoryContextSwitchTo(collector->context);
	collector->desc =
		columns_to_desc(list_truncate(columns_of_desc(rows), rows->natts - collector->hidden));
	collector->references = columns_by_reference(collector->desc);
	MemoryContextSwitchTo(caller);
	if (collector->chunk != NULL)
		chunk_set_shape(collector->chunk, collector->desc);
}

void
row_collector_begin(RowCollector *collector, Chunk *chunk, ChunkLimits limits)
{
	collector->chunk = chunk;
	collector->limits = limits;
	collector->is_full = false;
	items_reset(&collector->keys, collector->key != NULL ? collector->key->desc : NULL);
	chunk_set_shape(chunk, collector->desc);
	chunk->source = collector->source;
}

/* Puts the row's key in the next place, uncopied.  Returns true if it repeats the last. */
static inline bool
repeats_key(RowCollector *collector, const Datum *values, const bool *nulls)
{
	Items *keys = &collector->keys;
	int last = keys->desc->natts - 1;
	KeyValue value;

	if (unlikely(keys->count == keys->capacity))
		items_grow(keys);
	value = key_of_item(keys, keys->count);
	for (int i = 0; i <= last; i++)
	{
		value.values[i] = values[collector->key_positions[i]];
		value.nulls[i] = nulls[collector->key_positions[i]];
	}
	return keys->count > 0 && key_equal(collector->key, value, key_of_item(keys, keys->count - 1));
}

/* Gives the last of the items its own copy of each value that is passed by reference. */
static inline void
copy_references(Items *items, const List *columns)
{
	Datum *values = items_values(items, items->count - 1);
	const bool *nulls = items_nulls(items, items->count - 1);

	for (int n = 0; n < list_length(columns); n++)
	{
		int i = list_nth_int(columns, n);

		if (!nulls[i])
			values[i] = arena_copy_datum(&items->arena, values[i],
										 TupleDescAttr(items->desc, i)->attlen);
	}
}

/* The same, in one piece, for values that all lie within a tuple */
static inline void
copy_tuple(Items *items, const List *columns, HeapTuple tuple)
{
	Datum *values = items_values(items, items->count - 1);
	char *copy = memcpy(arena_alloc(&items->arena, tuple->t_len), tuple->t_data, tuple->t_len);
	Datum distance = PointerGetDatum(copy) - PointerGetDatum(tuple->t_data);

	for (int n = 0; n < list_length(columns); n++)
		values[list_nth_int(columns, n)] += distance;
}

static void
require_room_for_tie(const RowCollector *collector)
{
	const Items *items = &collector->chunk->items;

	if (items_size(items) > CHUNK_MAX_BYTES || items->count >= CHUNK_MAX_RECORDS)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("too many rows have the same key"),
				errdetail("They must share a chunk, which can hold 1 GB."),
				errhint("Add a column to the key or to group_by."));
}

static pg_attribute_always_inline bool
add_row(RowCollector *collector, const Datum *values, const bool *nulls, HeapTuple tuple,
		bool is_in_place)
{
	Chunk *chunk = collector->chunk;
	Items *items = &chunk->items;
	int index = items->count;
	int natts = items->desc->natts;
	bool is_tied = collector->key != NULL && repeats_key(collector, values, nulls);

	if (unlikely(is_tied))
	{
		require_room_for_tie(collector);
		chunk->ties = collector->ties;
	}
	else if (unlikely(index >= collector->limits.records ||
					  (index > 0 && items_size(items) >= collector->limits.bytes)))
	{
		collector->is_full = true;
		return false;
	}

	if (unlikely(index == items->capacity))
		chunk_grow(chunk);
	chunk->faults[index] = NULL;
	chunk->tied[index] = is_tied;
	for (int i = 0; i < natts; i++)
	{
		items->values[(Size) index * natts + i] = values[i];
		items->nulls[(Size) index * natts + i] = nulls[i];
	}
	items->count++;
	if (tuple != NULL)
		copy_tuple(items, collector->references, tuple);
	else if (!is_in_place)
		copy_references(items, collector->references);
	collector->keys.count++;
	if (collector->key_references != NIL)
		copy_references(&collector->keys, collector->key_references);
	return true;
}

/* Returns false, and does not take the row, if the chunk is full. */
bool
row_collector_add(RowCollector *collector, const Datum *values, const bool *nulls)
{
	return add_row(collector, values, nulls, NULL, false);
}

/* The same, for values that are in the chunk's arena already.  The first row always fits. */
bool
row_collector_add_in_place(RowCollector *collector, const Datum *values, const bool *nulls)
{
	return add_row(collector, values, nulls, NULL, true);
}

void
row_collector_on_plan(QueryDesc *query, void *collector)
{
	row_collector_set_shape(collector, query->tupDesc);
}

bool
row_collector_on_row(TupleTableSlot *row, void *collector)
{
	HeapTuple tuple = TTS_IS_BUFFERTUPLE(row) ? ((HeapTupleTableSlot *) row)->tuple : NULL;

	slot_getallattrs(row);
	if (tuple != NULL &&
		(HeapTupleHasExternal(tuple) || HeapTupleHeaderGetNatts(tuple->t_data) < row->tts_nvalid))
		tuple = NULL;
	return add_row(collector, row->tts_values, row->tts_isnull, tuple, false);
}
