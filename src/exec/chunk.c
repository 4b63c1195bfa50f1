/*
 * chunk.c
 *	  Memory for items and chunks.
 *
 * The arrays keep their size from chunk to chunk, so a step soon stops
 * allocating.  They live in the memory context in which they were created.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "errors.h"
#include "exec/chunk.h"
#include "value/json.h"

#define INITIAL_CAPACITY 64

static void *
resize(void *array, Size count, Size element_size)
{
	return repalloc_huge(array, Max(count, 1) * element_size);
}

void
items_init(Items *items)
{
	*items = (Items){.values = palloc(1), .nulls = palloc(1)};
	arena_init(&items->arena);
}

void
items_reset(Items *items, TupleDesc desc)
{
	if (desc != items->desc)
		items->capacity = 0;
	items->desc = desc;
	items->count = 0;
	arena_reset(&items->arena);
}

void
items_grow(Items *items)
{
	Size cells;

	if (items->capacity > PG_INT32_MAX / 2)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("too many items in a chunk"));
	items->capacity = Max(items->capacity * 2, INITIAL_CAPACITY);
	cells = (Size) items->capacity * items->desc->natts;
	items->values = resize(items->values, cells, sizeof(Datum));
	items->nulls = resize(items->nulls, cells, sizeof(bool));
}

Jsonb *
items_to_json(const Items *items, int index)
{
	JsonbParseState *object = json_begin();

	for (int i = 0; i < items->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(items->desc, i);

		json_add_datum(object, NameStr(column->attname), items_values(items, index)[i],
					   items_nulls(items, index)[i], column->atttypid);
	}
	return json_end(object);
}

int
range_count(const ItemRange *range)
{
	int count = 0;

	for (int i = range->first; i < range->end; i++)
		count += range_includes(range, i);
	return count;
}

Chunk *
chunk_create(void)
{
	Chunk *chunk = palloc0(sizeof(Chunk));

	items_init(&chunk->items);
	chunk->faults = palloc(1);
	chunk->origins = palloc(1);
	chunk->tied = palloc(1);
	chunk->context = AllocSetContextCreate(CurrentMemoryContext, "batch chunk",
										   ALLOCSET_DEFAULT_SIZES);
	return chunk;
}

void
chunk_reset(Chunk *chunk)
{
	items_reset(&chunk->items, chunk->items.desc);
	MemoryContextReset(chunk->context);
	*chunk = (Chunk){.items = chunk->items,
					 .faults = chunk->faults,
					 .origins = chunk->origins,
					 .tied = chunk->tied,
					 .context = chunk->context};
}

/* The descriptor must outlive the step; its address is its identity. */
void
chunk_set_shape(Chunk *chunk, TupleDesc desc)
{
	items_reset(&chunk->items, desc);
}

void
chunk_grow(Chunk *chunk)
{
	items_grow(&chunk->items);
	chunk->faults = resize(chunk->faults, chunk->items.capacity, sizeof(Fault *));
	chunk->origins = resize(chunk->origins, chunk->items.capacity, sizeof(Origin));
	chunk->tied = resize(chunk->tied, chunk->items.capacity, sizeof(bool));
}

/* Where there are no groups, each item is one. */
int
chunk_group_start(const Chunk *chunk, int index)
{
	while (chunk->ties == TIES_OF_GROUPS && chunk_is_tied(chunk, index))
		index--;
	return index;
}

int
chunk_group_end(const Chunk *chunk, int index)
{
	do
		index++;
	while (chunk->ties == TIES_OF_GROUPS && chunk_is_tied(chunk, index));
	return index;
}

/* Gives the fault to the item's whole group. */
void
chunk_set_fault(Chunk *chunk, int index, Fault *fault)
{
	int end = chunk_group_end(chunk, index);

	for (int i = chunk_group_start(chunk, index); i < end; i++)
		chunk->faults[i] = fault;
}

/* The caller must have seen to it that the next attempt goes differently. */
void
chunk_redo(void)
{
	ereport(ERROR, errcode(ERRCODE_BATCH_REDO_CHUNK), errmsg_internal("chunk must be read again"));
}

/* Makes an error without the cost of raising one.  The texts are not copied. */
ErrorData *
fault_error(int sqlerrcode, const char *message, const char *detail, const char *hint)
{
	ErrorData *error = palloc0(sizeof(ErrorData));

	error->elevel = ERROR;
	error->sqlerrcode = sqlerrcode;
	error->message = unconstify(char *, message);
	error->detail = unconstify(char *, detail);
	error->hint = unconstify(char *, hint);
	return error;
}

/* Is the error of a kind that one item's values can cause? */
bool
fault_is_about_data(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	/* A policy refuses a row with the code of a missing grant. */
	if (error->funcname != NULL && strcmp(error->funcname, "ExecWithCheckOptions") == 0)
		return true;
	return category == ERRCODE_DATA_EXCEPTION ||
		   category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
		   category == ERRCODE_PLPGSQL_ERROR || category == ERRCODE_CARDINALITY_VIOLATION ||
		   category == ERRCODE_WITH_CHECK_OPTION_VIOLATION ||
		   error->sqlerrcode == ERRCODE_PROGRAM_LIMIT_EXCEEDED;
}

Fault *
fault_create(Phase phase, ErrorData *error)
{
	Fault *fault = palloc0(sizeof(Fault));

	fault->phase = phase;
	fault->error = error;
	fault->column = error->column_name;
	return fault;
}
