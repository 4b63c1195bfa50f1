/*
 * chunk.h
 *	  Items, and the chunk that holds them on their way through a step.
 */
#ifndef BATCH_CHUNK_H
#define BATCH_CHUNK_H

#include "access/tupdesc.h"

#include "catalog/steps.h"
#include "compat.h"
#include "value/arena.h"

/* Rows of Datums, one after the other */
typedef struct Items
{
	TupleDesc desc;
	int count;
	int capacity;
	Datum *values;
	bool *nulls;
	Arena arena; /* for the values passed by reference */
} Items;

/* Why a record is not written */
typedef struct Fault
{
	Phase phase;
	ErrorData *error;
	bool failed_check; /* a check was false, which is no error */
	bool is_held;	   /* for another try at the step's end, and so not skipped yet */
	const char *column;
	Jsonb *item; /* the fields of a record that was not converted */
	int64 skipped_item_id;
} Fault;

/* The items that a statement sees as the relation "items" */
typedef struct ItemRange
{
	const Items *items;
	Fault **faults; /* items that have one are left out; may be NULL */
	int first;
	int end;

	/*
	 * The item that is being worked on, or -1.  That is exact for a plan that
	 * streams its items, and must otherwise be taken as a hint.
	 */
	int current;

	bool is_alone; /* one item or group, or all the rows that a processor made of it */

	/* May be NULL.  A scan that has read all may ask for others in their place, from 0 on. */
	bool (*next_part)(struct ItemRange *range);
} ItemRange;

/* Where a record came from */
typedef struct Origin
{
	int64 number; /* among the records of its source, from 0 */
	int64 line;
	uint32 offset; /* of its text in the chunk's raw bytes */
	uint32 length;
} Origin;

/* What binds an item to the one before it */
typedef enum Ties
{
	TIES_NONE,
	TIES_OF_KEYS,	/* no checkpoint can lie between them */
	TIES_OF_GROUPS, /* nor are they ever processed, written or skipped apart */
} Ties;

/*
 * Consecutive records of one source.  A record that could not be read takes a
 * place among the items too, so that an index means the same in every array.
 */
typedef struct Chunk
{
	Items items;
	Fault **faults;
	Origin *origins;
	int fault_count; /* of the reader's */
	const char *source;
	const char *raw; /* NULL for rows, which have no origins */
	int raw_encoding;
	const StringInfoData *head; /* of a file, for the SkipFrame of its skipped records */
	Jsonb *inferred;

	Ties ties;
	bool *tied;			 /* unless there are none */
	bool is_indivisible; /* reading has used the records up, so all or none must commit */

	bool ends_source;
	bool ends_input;
	bool ends_cut;		  /* that a worker has made for its turn */
	int64 source_written; /* by earlier chunks */
	int64 source_records;

	/* Estimates, for the view progress.  A reader's save() may set one of them. */
	double share_of_rest;	 /* what the saved records are of all that was still to be read */
	double expected_records; /* in the whole input */

	/* Earlier skips whose records the reader has found corrected or removed */
	int64 withdrawn_skips;

	MemoryContext context; /* emptied for each chunk */
} Chunk;

/* Faults take far more memory than items, so a chunk ends at this many. */
#define CHUNK_MAX_FAULTS 1024

/* Even a fixed chunk_size ends here, so that its text fits one buffer. */
#define CHUNK_MAX_RECORDS (PG_INT32_MAX / 4)
#define CHUNK_MAX_BYTES ((Size) 1024 * 1024 * 1024)

/* A chunk ends at whichever it reaches first. */
typedef struct ChunkLimits
{
	int records;
	Size bytes;
	bool is_exact; /* the user has asked for that many */
} ChunkLimits;

extern void items_init(Items *items);
extern void items_reset(Items *items, TupleDesc desc);
extern void items_grow(Items *items);
extern Jsonb *items_to_json(const Items *items, int index);

extern Chunk *chunk_create(void);
extern void chunk_reset(Chunk *chunk);
extern void chunk_set_shape(Chunk *chunk, TupleDesc desc);
extern void chunk_grow(Chunk *chunk);
extern int chunk_group_start(const Chunk *chunk, int index);
extern int chunk_group_end(const Chunk *chunk, int index);
extern void chunk_set_fault(Chunk *chunk, int index, Fault *fault);
pg_noreturn extern void chunk_redo(void);

extern ErrorData *fault_error(int sqlerrcode, const char *message, const char *detail,
							  const char *hint);
extern bool fault_is_about_data(const ErrorData *error);
extern Fault *fault_create(Phase phase, ErrorData *error);

static inline Datum *
items_values(const Items *items, int index)
{
	return items->values + (Size) index * items->desc->natts;
}

static inline bool *
items_nulls(const Items *items, int index)
{
	return items->nulls + (Size) index * items->desc->natts;
}

static inline Size
items_size(const Items *items)
{
	return items->arena.size + (Size) items->count * items->desc->natts * sizeof(Datum);
}

/* With the text of its records */
static inline Size
chunk_bytes(const Chunk *chunk)
{
	int count = chunk->items.count;

	if (count == 0)
		return 0;
	return items_size(&chunk->items) + (chunk->raw == NULL ?
											0 :
											chunk->origins[count - 1].offset -
												chunk->origins[0].offset + count * sizeof(Origin));
}

static inline bool
chunk_is_tied(const Chunk *chunk, int index)
{
	return chunk->ties != TIES_NONE && index < chunk->items.count && chunk->tied[index];
}

static inline bool
range_includes(const ItemRange *range, int index)
{
	return range->faults == NULL || range->faults[index] == NULL;
}

extern int range_count(const ItemRange *range);

#endif
