/*
 * reader.h
 *	  What the chunk loop knows of any reader.
 */
#ifndef BATCH_READER_H
#define BATCH_READER_H

#include "lib/stringinfo.h"

#include "catalog/files.h"
#include "exec/bindings.h"
#include "exec/chunk.h"

/* The step execution that a reader works for */
typedef struct ReaderStep
{
	FileOwner owner;
	int64 execution_id;
	List *target_columns; /* the writer's, as a list of Column */
	bool is_shared;		  /* by several workers, from its start */
	bool is_to_divide;	  /* rather than to be read */
	Jsonb *slice;		  /* the part of the input that it is to read, if divide() gave one */
	Jsonb *state;		  /* what save() last gave, if this is a restart */

	/* As the writer's function of that name, for the state that an earlier run left */
	const char *(*rows_lost)(void *writer, Jsonb *state);
	void *writer;
	bool publishes_at_end; /* what an unfinished run wrote has reached no one */
} ReaderStep;

typedef struct Reader Reader;

/*
 * A chunk's transaction calls read(), then save() if it gets that far.  After
 * the transaction comes end_chunk().  The next read() starts after the records
 * that were saved and committed, so it repeats any others.
 */
struct Reader
{
	/* The columns that it expects to give, for checking a definition; or NIL */
	List *(*columns)(Reader *reader, List *target_columns);

	/* Raises an error unless it can go on from the step's state. */
	void (*open)(Reader *reader, const ReaderStep *step);

	/* Fills an empty chunk.  It may stay empty without ending the input. */
	void (*read)(Reader *reader, Chunk *chunk, ChunkLimits limits);

	/*
	 * Records that the chunk's first records are done: skipped if they have a
	 * fault, else written.  Returns its state for the checkpoint, or NULL.
	 */
	Jsonb *(*save)(Reader *reader, Chunk *chunk, int count);

	void (*end_chunk)(Reader *reader, bool committed);

	/*
	 * May be NULL.  Comes before open(), with the TableUses of the step's SQL, and
	 * raises an error if it cannot read safely beside them.
	 */
	void (*heed)(Reader *reader, List *uses);

	/* Once it is open: cuts the input into at most so many slices, as a list of Jsonb. */
	List *(*divide)(Reader *reader, int count);

	/*
	 * For workers, each of which has a reader of its own; see ipc/turns.h.  place()
	 * gives where its last committed chunk ended, or false if no other reader could
	 * go on from there.  It needs no transaction.
	 */
	bool (*place)(Reader *reader, StringInfo place);

	/*
	 * Moves to a place, and bounds its reads at one about a chunk further on, which it
	 * gives.  Returns false if nothing is left.  With no place, it lifts the bound.
	 */
	bool (*cut)(Reader *reader, StringInfo from, ChunkLimits limits, StringInfo to);

	/*
	 * Moves to the place that other workers have committed, and keeps its bound.  Given
	 * the chunk that it has read, it only returns whether that began there.
	 */
	bool (*follow)(Reader *reader, StringInfo place, Chunk *chunk);

	/*
	 * For a chunk with no fault that does not end the input, if read() has left can_pass set.
	 * The next read() goes on after it in the same transaction, and save() covers both.
	 * Between chunks, can_pass says whether that is likely.
	 */
	void (*pass)(Reader *reader, Chunk *chunk);
	bool can_pass;

	List *group_by; /* column names */
	bool consumes;	/* its input, which is gone once a chunk commits */

	/* Set by heed(): the table whose rows are the items, and the TableUses of all else that it reads */
	Oid own_table;
	List *other_uses;

	/* NULL for files.  Returns a SELECT of the items, in order, that changes nothing. */
	char *(*as_select)(Reader *reader);
};

/* Checks the options, but looks nothing up.  Lives as long as the current context. */
extern Reader *reader_create(Jsonb *options, const Bindings *bindings);

/* Every state names its source. */
extern JsonbParseState *reader_begin_state(const char *source);
extern void reader_require_source(Jsonb *state, const char *source);

#endif
