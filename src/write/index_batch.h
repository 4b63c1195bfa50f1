/*
 * index_batch.h
 *	  A statement's entries for one B-tree, made together at its end.
 */
#ifndef BATCH_INDEX_BATCH_H
#define BATCH_INDEX_BATCH_H

#include "nodes/execnodes.h"

#include "exec/chunk.h"

typedef struct IndexBatch IndexBatch;

/* Returns a list of IndexBatch, for the table's open indexes that can have one. */
extern List *index_batch_begin(ResultRelInfo *target);
extern void index_batch_hide(List *batches, bool is_hidden);
extern void index_batch_add(IndexBatch *batch, const Datum *values, const bool *nulls, int item);
extern void index_batch_set_address(IndexBatch *batch, ItemPointer row);
extern Size index_batch_bytes(List *batches);
extern void index_batch_insert(List *batches, ItemRange *range, MemoryContext per_entry);

#endif
