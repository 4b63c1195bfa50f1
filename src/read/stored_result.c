/*
 * stored_result.c
 *	  Runs a query once, stores its rows, and hands them out in chunks.
 *
 * A held cursor would do the same, but dies with its session.  The first chunk
 * only stores the result, in blocks.  Each later one deletes the blocks that it
 * has used up, so none is left when the step completes.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "catalog/result_blocks.h"
#include "read/stored_result.h"
#include "value/json.h"
#include "value/row_image.h"

typedef struct RowPlace
{
	int64 block;
	int offset;
} RowPlace;

typedef struct StoredResult
{
	Reader base;
	RowSource *source;
	int64 run_id;
	char *select;
	MemoryContext context;
	MemoryContext row_context;

	/* Set once the result has been taken */
	char *columns;
	RowCodec *codec;
	RowCollector *collector;
	int natts;

	/* While it is taken or read */
	BlockStream *blocks;
	StringInfoData images;

	bool is_taken;
	RowPlace end; /* of the last block; its number is -1 if there is none */
	RowPlace committed;
	RowPlace passed; /* where the chunk's current part starts; or zeros for its first */
	RowPlace saved;
	RowPlace bound; /* where a worker's cut ends; or zeros */
	Chunk *scratch; /* for cutting */
} StoredResult;

/* Is this a state that save_result() gave? */
bool
stored_result_wrote(Jsonb *state)
{
	return json_get(state, "select") != NULL;
}

/* The description is the authority, as the query's own columns may have changed since. */
static void
adopt_columns(StoredResult *result, const char *columns)
{
	MemoryContext caller = MemoryContextSwitchTo(result->context);
	const RowSource *source = result->source;
	TupleDesc desc = columns_to_desc(columns_parse_description(columns));

	result->columns = pstrdup(columns);
	result->natts = desc->natts;
	result->codec = row_image_codec(desc);
	result->collector = row_source_collector(source,
											 source->has_groups ? key_create(source->key) : NULL);
	row_collector_set_shape(result->collector, desc);
	MemoryContextSwitchTo(caller);
}

static void
flush_block(StoredResult *result)
{
	result_blocks_add(result->blocks, &result->images);
	result->end = (RowPlace){result->end.block + 1, result->images.len};
	resetStringInfo(&result->images);
}

static void
begin_taking(QueryDesc *query, void *result)
{
	adopt_columns(result, columns_describe(query->tupDesc));
}

static bool
store_row(TupleTableSlot *row, void *argument)
{
	StoredResult *result = argument;
	MemoryContext caller = MemoryContextSwitchTo(result->row_context);
	Size size;

	slot_getallattrs(row);
	size = row_image_prepare(result->codec, row->tts_values, row->tts_isnull);
	if (result->images.len > 0 && result->images.len + size > RESULT_BLOCK_BYTES)
		flush_block(result);
	row_image_put(result->codec, &result->images);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(result->row_context);
	return true;
}

static void
take_result(StoredResult *result)
{
	result_blocks_delete(result->run_id, 0, PG_INT64_MAX);
	result->end = (RowPlace){-1};
	result->blocks = result_blocks_begin_adding(result->run_id);
	initStringInfo(&result->images);
	(void) statement_run(statement_parse_own(result->select, result->source->bindings),
						 &(StatementCall){NULL, begin_taking, store_row, result});
	PushActiveSnapshot(GetTransactionSnapshot());
	if (result->images.len > 0)
		flush_block(result);
	PopActiveSnapshot();
	result_blocks_end(result->blocks);
	pfree(result->images.data);
}

/* A chunk's blocks lie among its values.  Returns false at the end of the result. */
static inline bool
go_to(StoredResult *result, Chunk *chunk, RowPlace *place)
{
	StringInfo images = &result->images;

	while (unlikely(place->offset >= images->len))
	{
		if (images->len > 0)
			*place = (RowPlace){place->block + 1};
		if (place->block > result->end.block)
			return false;
		result_blocks_next(result->blocks, &chunk->items.arena, images);
		images->cursor = place->offset;
		row_image_open(result->codec, images);
	}
	return true;
}

static bool
is_at_bound(const StoredResult *result, RowPlace place)
{
	return result->bound.offset > 0 && place.block == result->bound.block &&
		   place.offset == result->bound.offset;
}

static RowPlace
start_of_part(const StoredResult *result)
{
	return result->passed.offset > 0 ? result->passed : result->committed;
}

static void
read_result(Reader *base, Chunk *chunk, ChunkLimits limits)
{
	StoredResult *result = (StoredResult *) base;
	RowPlace place = start_of_part(result);
	Datum *values;
	bool *nulls;
	bool (*add)(RowCollector *, const Datum *, const bool *);

	if (!result->is_taken)
		take_result(result);
	row_collector_begin(result->collector, chunk, limits);
	if (!result->is_taken)
		return;

	add = row_image_reads_in_place(result->codec) ? row_collector_add_in_place : row_collector_add;
	values = palloc(sizeof(Datum) * result->natts);
	nulls = palloc(result->natts);
	result->blocks = result_blocks_begin_reading(result->run_id, place.block);
	result->images.len = 0;
	MemoryContextSwitchTo(result->row_context);
	while (!(chunk->ends_cut = is_at_bound(result, place)) && go_to(result, chunk, &place))
	{
		CHECK_FOR_INTERRUPTS();
		row_image_read(result->codec, &result->images, values, nulls);
		if (!add(result->collector, values, nulls))
			break;
		place.offset = result->images.cursor;
		chunk->origins[chunk->items.count - 1] = (Origin){.number = place.block,
														  .offset = place.offset};
		MemoryContextReset(result->row_context);
	}
	MemoryContextSwitchTo(chunk->context);
	result_blocks_end(result->blocks);
	chunk->ends_input = !result->collector->is_full;
}

static RowPlace
place_after(const Chunk *chunk, int count)
{
	return (RowPlace){chunk->origins[count - 1].number, (int) chunk->origins[count - 1].offset};
}

static void
pass_part(Reader *base, Chunk *chunk)
{
	((StoredResult *) base)->passed = place_after(chunk, chunk->items.count);
}

/* In bytes, roughly */
static double
distance(RowPlace from, RowPlace to)
{
	return (double) (to.block - from.block) * RESULT_BLOCK_BYTES +
		   Min(to.offset, RESULT_BLOCK_BYTES) - Min(from.offset, RESULT_BLOCK_BYTES);
}

static double
share_of_rest(const StoredResult *result)
{
	return distance(result->committed, result->saved) /
		   Max(distance(result->committed, result->end), 1);
}

static Jsonb *
save_result(Reader *base, Chunk *chunk, int count)
{
	StoredResult *result = (StoredResult *) base;
	JsonbParseState *state = reader_begin_state(result->source->name);
	RowPlace *saved = &result->saved;

	*saved = count > 0 ? place_after(chunk, count) : start_of_part(result);
	if (count > 0 || result->passed.offset > 0)
		chunk->share_of_rest = share_of_rest(result);
	if (chunk->ends_input && count == chunk->items.count)
		*saved = (RowPlace){saved->block + 1};
	if (saved->block > result->committed.block)
		result_blocks_delete(result->run_id, result->committed.block, saved->block);

	json_add_text(state, "select", result->select);
	json_add_text(state, "columns", result->columns);
	json_add_int64(state, "block", saved->block);
	json_add_int64(state, "offset", saved->offset);
	json_add_int64(state, "last_block", result->end.block);
	json_add_int64(state, "last_offset", result->end.offset);
	return json_end(state);
}

static void
end_result_chunk(Reader *base, bool committed)
{
	StoredResult *result = (StoredResult *) base;

	result->passed = (RowPlace){0};
	if (committed)
	{
		result->is_taken = true;
		result->committed = result->saved;
	}
	base->can_pass = result->is_taken;
}

static bool
give_place(Reader *base, StringInfo place)
{
	appendBinaryStringInfo(place, (char *) &((StoredResult *) base)->committed, sizeof(RowPlace));
	return true;
}

static bool
follow_result(Reader *base, StringInfo place, Chunk *chunk)
{
	if (chunk == NULL)
		memcpy(&((StoredResult *) base)->committed, place->data, sizeof(RowPlace));
	return true;
}

/* Only reading the rows tells where a group ends. */
static bool
cut_result(Reader *base, StringInfo from, ChunkLimits limits, StringInfo to)
{
	StoredResult *result = (StoredResult *) base;
	MemoryContext caller = MemoryContextSwitchTo(result->context);
	Chunk *chunk = result->scratch = result->scratch != NULL ? result->scratch : chunk_create();

	result->bound = (RowPlace){0};
	chunk_reset(chunk);
	MemoryContextSwitchTo(chunk->context);
	if (from != NULL && follow_result(base, from, NULL))
		read_result(base, chunk, limits);
	MemoryContextSwitchTo(caller);
	if (chunk->items.count == 0)
		return false;
	result->bound = place_after(chunk, chunk->items.count);
	appendBinaryStringInfo(to, (char *) &result->bound, sizeof(RowPlace));
	return true;
}

static void
open_result(Reader *base, const ReaderStep *step)
{
	StoredResult *result = (StoredResult *) base;
	Jsonb *state = step->state;

	result->run_id = step->owner.run_id;
	result->select = row_source_select_all(result->source);
	if (state == NULL)
		return;
	result->committed = (RowPlace){json_get_int64(state, "block"),
								   (int) json_get_number(state, "offset", 0, 0, PG_INT32_MAX)};
	result->end = (RowPlace){json_get_int64(state, "last_block"),
							 (int) json_get_number(state, "last_offset", 0, 0, PG_INT32_MAX)};
	result->is_taken = strcmp(json_require_text(state, "select"), result->select) == 0;
	if (result->is_taken)
		adopt_columns(result, json_get_text(state, "columns"));
	else if (result->committed.block > 0 || result->committed.offset > 0)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot continue the step from another source"),
				errdetail("Its rows were taken once, at its start, and its reader has changed since."));
}

Reader *
stored_result_create(RowSource *source)
{
	StoredResult *result = palloc0(sizeof(StoredResult));

	result->base = (Reader){NULL,
							open_result,
							read_result,
							save_result,
							end_result_chunk,
							.place = give_place,
							.cut = cut_result,
							.follow = follow_result,
							.pass = pass_part};
	result->source = source;
	result->context = CurrentMemoryContext;
	result->row_context = AllocSetContextCreate(CurrentMemoryContext, "batch stored row",
												ALLOCSET_DEFAULT_SIZES);
	return &result->base;
}
