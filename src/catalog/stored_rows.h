/*
 * stored_rows.h
 *	  Rows that a step keeps in our tables until it has written them.
 */
#ifndef BATCH_STORED_ROWS_H
#define BATCH_STORED_ROWS_H

#include "access/htup_details.h"
#include "lib/stringinfo.h"

#include "catalog/steps.h"
#include "value/arena.h"

/* The result of a query is in numbered blocks of row images.  So many bytes fill a page. */
#define STORED_BLOCK_BYTES \
	((int) MAXALIGN_DOWN(MaxHeapTupleSize - MAXALIGN(SizeofHeapTupleHeader) - 2 * sizeof(int64) - \
						 VARHDRSZ))

/* Either adds blocks or reads them, within one transaction */
typedef struct BlockStream BlockStream;

extern BlockStream *stored_rows_begin_adding(int64 run_id);
extern void stored_rows_add_block(BlockStream *stream, StringInfo images);
extern BlockStream *stored_rows_begin_reading(int64 run_id, int64 first);
extern void stored_rows_next_block(BlockStream *stream, Arena *arena, StringInfo images);
extern void stored_rows_end(BlockStream *stream);

extern void stored_rows_delete_blocks(int64 run_id, int64 first, int64 end);

/* An item that awaits another try, with what its row in skipped_item says */
typedef struct HeldItem
{
	int64 id;
	char *columns;
	StringInfoData image;
	char *source;
	int64 line;
	char *raw;
} HeldItem;

extern void stored_rows_hold(int64 run_id, const char *columns, const int64 *ids, StringInfo images,
							 int count);
extern List *stored_rows_held(int64 run_id, int64 after_id, bool backwards, int limit, Size bytes);
extern void stored_rows_settle_held(const int64 *ids, const int64 *skipped_ids, int count,
									int64 execution_id);

extern void stored_rows_forget(int64 instance_id);

#endif
