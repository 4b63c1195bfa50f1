/*
 * held_reader.c
 *	  Stores items that failed a foreign key to their own table, and reads them again.
 *
 * One INSERT would have taken them, if their parents are anywhere in the input.
 * To their first reader they are skipped, with a row in skipped_item that no view
 * shows.  They are tried in passes, back and forth, until one gains nothing; in
 * the pass after that, their failure counts.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "catalog/stored_rows.h"
#include "read/held_reader.h"
#include "read/row_collector.h"
#include "value/row_image.h"

/* All in one statement, they need be in no order.  So the first try takes this much. */
#define FIRST_TRY_BYTES ((Size) 8 * 1024 * 1024)

typedef struct Pass
{
	int64 after_id;
	bool is_backwards;
	bool has_items;
	bool has_gained;
	bool is_last;
} Pass;

typedef struct HeldReader
{
	Reader base;
	int64 run_id;
	int64 execution_id;
	RowCollector *collector;
	bool has_tried;
	Pass pass;

	/* Of the current chunk */
	List *items;
	Pass saved;
} HeldReader;

/* Stores those of the chunk's first records that are held, once they have their ids. */
void
held_reader_hold(int64 run_id, const Chunk *chunk, int count)
{
	const Items *items = &chunk->items;
	RowCodec *codec = row_image_codec(items->desc);
	int64 *ids = palloc(sizeof(int64) * count);
	StringInfo images = palloc(sizeof(StringInfoData) * count);
	int held = 0;

	for (int i = 0; i < count; i++)
	{
		if (chunk->faults[i] == NULL || !chunk->faults[i]->is_held)
			continue;
		ids[held] = chunk->faults[i]->skipped_item_id;
		initStringInfo(&images[held]);
		row_image_append(codec, &images[held++], items_values(items, i), items_nulls(items, i));
	}
	stored_rows_hold(run_id, columns_describe(items->desc), ids, images, held);
}

bool
held_reader_has_items(int64 run_id)
{
	return stored_rows_held(run_id, 0, false, 1, 1) != NIL;
}

/* May an item that fails now be held once more? */
bool
held_reader_has_hope(const Reader *reader)
{
	return !((const HeldReader *) reader)->pass.is_last;
}

/* A chunk has one source and one shape. */
static void
fill_chunk(HeldReader *reader, Chunk *chunk)
{
	HeldItem *first = linitial(reader->items);
	TupleDesc desc = columns_to_desc(columns_parse_description(first->columns));
	RowCodec *codec = row_image_codec(desc);
	Datum *values = palloc(sizeof(Datum) * desc->natts);
	bool *nulls = palloc(desc->natts);
	StringInfo raw = makeStringInfo();
	ListCell *cell;

	row_collector_set_shape(reader->collector, desc);
	foreach(cell, reader->items)
	{
		HeldItem *item = lfirst(cell);
		const char *text = item->raw != NULL ? item->raw : "";

		if (strcmp(item->columns, first->columns) != 0 || strcmp(item->source, first->source) != 0)
			break;
		row_image_read(codec, &item->image, values, nulls);
		(void) row_collector_add(reader->collector, values, nulls);
		chunk->origins[chunk->items.count - 1] = (Origin){item->id, item->line, raw->len,
														  strlen(text)};
		appendStringInfoString(raw, text);
	}
	chunk->source = first->source;
	chunk->raw = raw->data;
	chunk->raw_encoding = GetDatabaseEncoding();
}

static void
read_held(Reader *base, Chunk *chunk, ChunkLimits limits)
{
	HeldReader *reader = (HeldReader *) base;
	Pass *pass = &reader->pass;

	if (!reader->has_tried)
		limits = (ChunkLimits){CHUNK_MAX_RECORDS, FIRST_TRY_BYTES};
	reader->items = stored_rows_held(reader->run_id, pass->after_id, pass->is_backwards,
									 Min(limits.records, (int) (FIRST_TRY_BYTES / 32)),
									 limits.bytes);
	row_collector_begin(reader->collector, chunk, (ChunkLimits){CHUNK_MAX_RECORDS, SIZE_MAX});
	if (reader->items != NIL)
		fill_chunk(reader, chunk);
	chunk->ends_input = reader->items == NIL && !pass->has_items;
}

static Jsonb *
save_held(Reader *base, Chunk *chunk, int count)
{
	HeldReader *reader = (HeldReader *) base;
	Pass *pass = &reader->saved;
	int64 *ids = palloc(sizeof(int64) * count);
	int64 *skipped_ids = palloc(sizeof(int64) * count);
	int settled = 0;

	*pass = reader->pass;
	if (reader->items == NIL)
		*pass = (Pass){pass->is_backwards ? 0 : PG_INT64_MAX, !pass->is_backwards,
					   .is_last = !pass->has_gained};
	for (int i = 0; i < count; i++)
	{
		const Fault *fault = chunk->faults[i];

		pass->after_id = chunk->origins[i].number;
		pass->has_items = true;
		pass->has_gained |= fault == NULL;
		if (fault != NULL && fault->is_held)
			continue;
		ids[settled] = pass->after_id;
		skipped_ids[settled++] = fault != NULL ? fault->skipped_item_id : 0;
	}
	if (settled > 0)
		stored_rows_settle_held(ids, skipped_ids, settled, reader->execution_id);
	return NULL;
}

static void
end_held_chunk(Reader *base, bool committed)
{
	HeldReader *reader = (HeldReader *) base;

	if (committed)
		reader->pass = reader->saved;
	reader->has_tried = true;
}

/* It needs no opening and has no state: what is left to do is what is still stored. */
Reader *
held_reader_create(int64 run_id, int64 execution_id)
{
	HeldReader *reader = palloc(sizeof(HeldReader));

	*reader = (HeldReader){
		{.read = read_held, .save = save_held, .end_chunk = end_held_chunk},
		run_id,
		execution_id,
		row_collector_create(NULL, NULL, TIES_NONE, 0),
		.pass = {PG_INT64_MAX, true},
	};
	return &reader->base;
}
