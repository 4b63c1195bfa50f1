/*
 * writer.h
 *	  What the chunk loop knows of any writer.
 */
#ifndef BATCH_WRITER_H
#define BATCH_WRITER_H

#include "nodes/bitmapset.h"

#include "exec/bindings.h"
#include "exec/chunk.h"

typedef struct Writer Writer;

/* All of these but restore() run in a transaction. */
struct Writer
{
	/* The columns that it takes, as a list of Column; NIL if it takes any */
	List *(*columns)(Writer *writer);

	/*
	 * Hands back a state that save() gave, once it has been committed, by this
	 * execution or an earlier one.  The writer refuses to go on from a state
	 * that is no longer true.  The state is not copied.
	 */
	void (*restore)(Writer *writer, Jsonb *state);

	/* Returns NULL, or a sentence on why what was written under that state is gone. */
	const char *(*rows_lost)(Writer *writer, Jsonb *state);

	/*
	 * Says what the items will look like.  The untyped columns, by index, are
	 * text only because they were bare literals.
	 */
	void (*set_shape)(Writer *writer, TupleDesc desc, Bitmapset *untyped);

	/* Returns the number of items written; the rest count as filtered. */
	int64 (*write)(Writer *writer, ItemRange *range);

	/*
	 * Sets suspects[i] for items that write() would probably fail on, and leaves
	 * no trace.  Being wrong either way costs only time.
	 */
	void (*screen)(Writer *writer, ItemRange *range, bool *suspects);

	/* Returns its state for the checkpoint of a chunk that has written items. */
	Jsonb *(*save)(Writer *writer);

	/* Set by columns(): an item may need a later one to be written with it. */
	bool refers_to_itself;
};

/* Checks the options, but looks nothing up.  Allocates in the current context. */
extern Writer *writer_create(Jsonb *options, const Bindings *bindings);

#endif
