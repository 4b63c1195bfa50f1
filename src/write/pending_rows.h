/*
 * pending_rows.h
 *	  The text of the rows that a transaction has written so far.
 */
#ifndef BATCH_PENDING_ROWS_H
#define BATCH_PENDING_ROWS_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

typedef struct PendingRows
{
	StringInfoData text;
	int *ends; /* of each row, in the text */
	int count;

	/* Private */
	int capacity;
	List *marks;
	MemoryContext context;
	MemoryContextCallback cleanup;
} PendingRows;

/* Lives as long as the current memory context. */
extern PendingRows *pending_rows_create(void);

/* Makes room for the ends of so many rows, which will belong to the current subtransaction. */
extern void pending_rows_begin(PendingRows *rows, int count);
extern void pending_rows_clear(PendingRows *rows);

static inline void
pending_rows_end_row(PendingRows *rows)
{
	rows->ends[rows->count++] = rows->text.len;
}

static inline int
pending_rows_start(const PendingRows *rows, int index)
{
	return index > 0 ? rows->ends[index - 1] : 0;
}

#endif
