/*
 * replay_rows.c
 *	  Gives skipped rows as they were read or, if the step changes its source, as they are now.
 *
 * The copy is the safer of the two where it will do: the source may be a queue, or a
 * staging table that holds another day's rows under the same keys.  But a step that wrote
 * an old copy back would undo every change since.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "exec/key_range.h"
#include "read/replay_source.h"
#include "read/row_reader.h"
#include "value/json.h"
#include "value/row_image.h"

typedef struct ReplayRows
{
	ReplaySource base;
	const ReplayedStep *replayed;
	RowSource *source; /* NULL for a queue */
	RowCollector *collector;
	RangeStatement *current; /* once rows are read as they are now */
	MemoryContext context;

	/* Of the current chunk's copies */
	TupleDesc desc;
	RowCodec *codec;
	KeyValue row;
} ReplayRows;

static void
refuse_key(const ReplayRows *rows, const char *detail)
{
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot find the skipped rows in %s again", rows->source->name),
			errdetail_internal("%s", detail),
			errhint("A step that changes its source replays rows as they are now.  Run it again, "
					"with a filter for them."));
}

static void
prepare_rereading(ReplayRows *rows)
{
	MemoryContext caller = MemoryContextSwitchTo(rows->context);
	RowSource *source = rows->source;
	Key *key = key_create(source->key);
	char *old_key = json_get_text(rows->replayed->reader_state, "key");

	reader_require_source(rows->replayed->reader_state, source->name);
	if (old_key == NULL || strcmp(old_key, columns_describe(key->desc)) != 0)
		refuse_key(rows, "They were not read by the key that the step has now.");
	rows->collector = row_source_collector(source, key);
	PushActiveSnapshot(GetTransactionSnapshot());
	rows->current =
		key_range_prepare(statement_parse_own(row_source_select_chunk(source), source->bindings),
						  key, source->alias);
	PopActiveSnapshot();
	MemoryContextSwitchTo(caller);
}

static void
begin_rows(ReplaySource *base, Chunk *chunk, const SkippedCopy *first)
{
	ReplayRows *rows = (ReplayRows *) base;
	const RowSource *source = rows->source;

	if (rows->current == NULL && source != NULL && source->has_keyset &&
		(source->is_only_key || row_source_is_locked(source)))
		prepare_rereading(rows);

	rows->desc = columns_to_desc(
		columns_parse_description(replays_frame(rows->replayed->run_id, first->frame).columns));
	rows->codec = row_image_codec(rows->desc);
	rows->row = (KeyValue){palloc(sizeof(Datum) * rows->desc->natts), palloc(rows->desc->natts)};
	row_collector_begin(rows->collector, chunk, (ChunkLimits){CHUNK_MAX_RECORDS, SIZE_MAX});
	if (rows->current == NULL)
		row_collector_set_shape(rows->collector, rows->desc);
	chunk->source = first->source;
}

static KeyValue
key_of_row(const ReplayRows *rows)
{
	TupleDesc key = rows->collector->key->desc;
	KeyValue value = {palloc(sizeof(Datum) * key->natts), palloc(key->natts)};

	for (int i = 0; i < key->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(key, i);
		int position = columns_position(rows->desc, NameStr(column->attname));

		if (position < 0 || TupleDescAttr(rows->desc, position)->atttypid != column->atttypid)
			refuse_key(rows, "Their key was not among the reader's columns.");
		value.values[i] = rows->row.values[position];
		value.nulls[i] = rows->row.nulls[position];
	}
	return value;
}

/* Of several rows with its key, outside a group, some may have been written. */
static bool
add_current(ReplayRows *rows, Chunk *chunk, SkippedCopy *copy)
{
	int first = chunk->items.count;
	KeyValue key;
	int64 found;

	row_image_read(rows->codec, &copy->bytes, rows->row.values, rows->row.nulls);
	key = key_of_row(rows);
	found = key_range_run(rows->current, (KeyRange){key, key, true}, ALL_ROWS,
						  &(StatementCall){NULL, row_collector_on_plan, row_collector_on_row,
										   rows->collector});
	if (found > 0 && !chunk_is_tied(chunk, first) && (found == 1 || rows->base.has_groups))
		return true;

	chunk->items.count = rows->collector->keys.count = first;
	ereport(WARNING,
			errmsg("leaving out skipped item %lld", (long long) copy->place.id),
			found == 0 ? errdetail("The reader no longer gives a row with its key.") :
			errdetail("The reader gives more than one row with its key."));
	return false;
}

static bool
add_rows(ReplaySource *base, Chunk *chunk, List *copies)
{
	ReplayRows *rows = (ReplayRows *) base;
	ListCell *cell;

	if (rows->current != NULL)
		return add_current(rows, chunk, linitial(copies));
	foreach(cell, copies)
	{
		row_image_read(rows->codec, &((SkippedCopy *) lfirst(cell))->bytes, rows->row.values,
					   rows->row.nulls);
		(void) row_collector_add(rows->collector, rows->row.values, rows->row.nulls);
		chunk->tied[chunk->items.count - 1] = foreach_current_index(cell) > 0;
	}
	chunk->ties = base->has_groups ? TIES_OF_GROUPS : TIES_NONE;
	return true;
}

static void
verify_rows(ReplaySource *base)
{
	ReplayRows *rows = (ReplayRows *) base;

	if (rows->source != NULL && rows->source->has_keyset && row_source_lock_written(rows->source))
	{
		rows->current = NULL;
		chunk_redo();
	}
}

/* The writer of a DML step takes all keys from a chunk's first to its last. */
ReplaySource *
replay_rows_create(Reader *today, const ReplayedStep *replayed)
{
	ReplayRows *rows = palloc(sizeof(ReplayRows));
	RowSource *source = row_reader_source(today);

	*rows = (ReplayRows){
		{begin_rows, add_rows, verify_rows, source != NULL && source->has_groups,
		 source != NULL && source->is_only_key},
		replayed,
		source,
		row_collector_create(NULL, NULL, TIES_NONE, 0),
		.context = CurrentMemoryContext,
	};
	return &rows->base;
}
