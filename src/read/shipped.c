/*
 * shipped.c
 *	  Writes a chunk's items as JSON, and reads them back.
 *
 * Each is [the row's text, whether it is tied to the last, its line, its raw text].  Text
 * is the one form that servers of any version and kind share, and that is safe to accept.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/json.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "catalog/units.h"
#include "read/row_collector.h"
#include "read/shipped.h"
#include "value/canonical.h"
#include "value/encoding.h"
#include "value/json.h"

/* Of a chunk's text.  A node keeps it as one jsonb value, which can hold twice as much. */
#define MAX_SHIPPED_BYTES (128 * 1024 * 1024)

typedef struct ShippedReader
{
	Reader base;
	int64 execution_id;
	const char *source;
	JsonbContainer *items;
	TupleDesc desc;
	RowCollector *collector;
	int64 committed;
	int64 saved;
} ShippedReader;

const char *const shipped_reader_options[] = {"group_by", NULL};

static void
append_item(StringInfo text, const Chunk *chunk, int index, FmgrInfo *output)
{
	const Items *items = &chunk->items;
	const Origin *origin = &chunk->origins[index];
	HeapTuple row = heap_form_tuple(items->desc, items_values(items, index),
									items_nulls(items, index));

	appendStringInfoChar(text, '[');
	escape_json(text, OutputFunctionCall(output, HeapTupleGetDatum(row)));
	appendStringInfoString(text, chunk->ties == TIES_OF_GROUPS && chunk_is_tied(chunk, index) ?
									 ",true" :
									 ",false");
	if (chunk->raw != NULL)
	{
		appendStringInfo(text, "," INT64_FORMAT ",", origin->line);
		escape_json(text, encoding_to_storable(chunk->raw + origin->offset, (int) origin->length,
											   chunk->raw_encoding));
	}
	appendStringInfoChar(text, ']');
	if (text->len > MAX_SHIPPED_BYTES)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("chunk is too large to send to a node"),
				errhint("Its text must stay under 128 MB.  Lower chunk_size."));
}

/* Takes those of the chunk's first records that have no fault.  Needs a snapshot. */
char *
shipped_encode(const Chunk *chunk, int count)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "batch shipped item",
												  ALLOCSET_DEFAULT_SIZES);
	StringInfo text = makeStringInfo();
	int level = canonical_begin();
	MemoryContext caller;
	FmgrInfo output;

	fmgr_info(F_RECORD_OUT, &output);
	appendStringInfoString(text, "{\"source\":");
	escape_json(text, chunk->source);
	appendStringInfoString(text, ",\"columns\":");
	escape_json(text, columns_describe(BlessTupleDesc(chunk->items.desc)));
	appendStringInfoString(text, ",\"items\":[");
	caller = MemoryContextSwitchTo(scratch);
	for (int i = 0; i < count; i++)
	{
		if (chunk->faults[i] != NULL)
			continue;
		CHECK_FOR_INTERRUPTS();
		if (text->data[text->len - 1] == ']')
			appendStringInfoChar(text, ',');
		append_item(text, chunk, i, &output);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	appendStringInfoString(text, "]}");
	canonical_end(level);
	return text->data;
}

static List *
no_columns(Reader *base, List *target_columns)
{
	return NIL;
}

static void
require_sound(bool is_sound)
{
	if (!is_sound)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("the step has not been sent a valid chunk"));
}

static JsonbContainer *
as_array(JsonbValue *value)
{
	require_sound(value != NULL && value->type == jbvBinary &&
				  JsonContainerIsArray(value->val.binary.data));
	Assert(value != NULL);
	return value->val.binary.data;
}

/* Returns NULL for an element that is absent. */
static JsonbValue *
element(JsonbContainer *item, int index, enum jbvType type)
{
	JsonbValue *value = getIthJsonbValueFromContainer(item, index);

	require_sound(value != NULL ? value->type == type : index > 1);
	return value;
}

static void
open_shipped(Reader *base, const ReaderStep *step)
{
	ShippedReader *reader = (ShippedReader *) base;
	Jsonb *shipped = units_items(step->execution_id);

	reader->execution_id = step->execution_id;
	reader->committed = json_get_int64(step->state, "done");
	if (shipped == NULL && reader->committed > 0)
		return; /* only held items are left */
	reader->items = as_array(json_get(shipped, "items"));
	reader->source = json_require_text(shipped, "source");
	reader->desc = BlessTupleDesc(
		columns_to_desc(columns_parse_description(json_require_text(shipped, "columns"))));
	reader->collector = row_collector_create(reader->source, NULL, TIES_NONE, 0);
	row_collector_set_shape(reader->collector, reader->desc);
}

static void
add_item(ShippedReader *reader, Chunk *chunk, JsonbContainer *item, FmgrInfo *input, StringInfo raw)
{
	JsonbValue *text = element(item, 0, jbvString);
	JsonbValue *line = element(item, 2, jbvNumeric);
	JsonbValue *record = element(item, 3, jbvString);
	HeapTupleHeader row = DatumGetHeapTupleHeader(
		InputFunctionCall(input, pnstrdup(text->val.string.val, text->val.string.len), RECORDOID,
						  reader->desc->tdtypmod));
	Datum *values = palloc(sizeof(Datum) * reader->desc->natts);
	bool *nulls = palloc(reader->desc->natts);
	int index = chunk->items.count;

	heap_deform_tuple(&(HeapTupleData){.t_len = HeapTupleHeaderGetDatumLength(row), .t_data = row},
					  reader->desc, values, nulls);
	(void) row_collector_add(reader->collector, values, nulls);
	chunk->tied[index] = index > 0 && element(item, 1, jbvBool)->val.boolean;
	if (chunk->tied[index])
		chunk->ties = TIES_OF_GROUPS;
	chunk->origins[index] = (Origin){0};
	if (record == NULL)
		return;
	chunk->origins[index] =
		(Origin){0,
				 DatumGetInt64(
					 DirectFunctionCall1(numeric_int8, NumericGetDatum(line->val.numeric))),
				 raw->len, record->val.string.len};
	appendBinaryStringInfo(raw, record->val.string.val, record->val.string.len);
	chunk->raw = raw->data;
}

static void
read_shipped(Reader *base, Chunk *chunk, ChunkLimits limits)
{
	ShippedReader *reader = (ShippedReader *) base;
	int64 total = reader->items != NULL ? JsonContainerSize(reader->items) : 0;
	int64 next = reader->committed;
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "batch shipped item",
												  ALLOCSET_DEFAULT_SIZES);
	StringInfo raw = makeStringInfo();
	int level = canonical_begin();
	FmgrInfo input;

	fmgr_info(F_RECORD_IN, &input);
	if (next < total)
		row_collector_begin(reader->collector, chunk, (ChunkLimits){CHUNK_MAX_RECORDS, SIZE_MAX});
	PushActiveSnapshot(GetTransactionSnapshot());
	MemoryContextSwitchTo(scratch);
	for (; next < total; next++)
	{
		JsonbContainer *item =
			as_array(getIthJsonbValueFromContainer(reader->items, (uint32) next));

		CHECK_FOR_INTERRUPTS();
		if (chunk->items.count >= limits.records && !element(item, 1, jbvBool)->val.boolean)
			break;
		add_item(reader, chunk, item, &input, raw);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(chunk->context);
	PopActiveSnapshot();
	canonical_end(level);
	chunk->raw_encoding = GetDatabaseEncoding();
	chunk->ends_input = next >= total;
}

static Jsonb *
save_shipped(Reader *base, Chunk *chunk, int count)
{
	ShippedReader *reader = (ShippedReader *) base;
	JsonbParseState *state = reader_begin_state("manager");

	reader->saved = reader->committed + count;
	if (reader->items != NULL && reader->saved == JsonContainerSize(reader->items))
		units_drop_items(reader->execution_id);
	json_add_int64(state, "done", reader->saved);
	return json_end(state);
}

static void
end_shipped_chunk(Reader *base, bool committed)
{
	ShippedReader *reader = (ShippedReader *) base;

	if (committed)
		reader->committed = reader->saved;
}

Reader *
shipped_reader_create(Jsonb *options, const Bindings *bindings)
{
	ShippedReader *reader = palloc0(sizeof(ShippedReader));

	reader->base = (Reader){no_columns,		   open_shipped,
							read_shipped,	   save_shipped,
							end_shipped_chunk, .group_by = json_get_texts(options, "group_by")};
	return &reader->base;
}
