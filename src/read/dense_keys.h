/*
 * dense_keys.h
 *	  Counts through an integer key, where that is as good as reading it.
 */
#ifndef BATCH_DENSE_KEYS_H
#define BATCH_DENSE_KEYS_H

#include "exec/key_range.h"
#include "read/row_collector.h"

/* All zeros at the start */
typedef struct DenseKeys
{
	int chunks_to_count;
} DenseKeys;

extern void dense_keys_observe(DenseKeys *dense, const Key *key, KeyRange range, int64 count);
extern KeyValue dense_keys_jump(DenseKeys *dense, const Key *key, KeyRange range, int64 count);
extern bool dense_keys_count(DenseKeys *dense, RowCollector *collector, KeyRange range);

#endif
