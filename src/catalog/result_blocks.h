/*
 * result_blocks.h
 *	  A query's result, which a step keeps until it has written it.
 */
#ifndef BATCH_RESULT_BLOCKS_H
#define BATCH_RESULT_BLOCKS_H

#include "access/htup_details.h"
#include "lib/stringinfo.h"

#include "value/arena.h"

/* It is in numbered blocks of row images.  So many bytes fill a page. */
#define RESULT_BLOCK_BYTES \
	((int) MAXALIGN_DOWN(MaxHeapTupleSize - MAXALIGN(SizeofHeapTupleHeader) - 2 * sizeof(int64) - \
						 VARHDRSZ))

/* Either adds blocks or reads them, within one transaction */
typedef struct BlockStream BlockStream;

extern BlockStream *result_blocks_begin_adding(int64 run_id);
extern void result_blocks_add(BlockStream *stream, StringInfo images);
extern BlockStream *result_blocks_begin_reading(int64 run_id, int64 first);
extern void result_blocks_next(BlockStream *stream, Arena *arena, StringInfo images);
extern void result_blocks_end(BlockStream *stream);

extern void result_blocks_delete(int64 run_id, int64 first, int64 end);

#endif
