/*
 * row_collector.h
 *	  Puts rows into a chunk, and ends it only where their key changes.
 */
#ifndef BATCH_ROW_COLLECTOR_H
#define BATCH_ROW_COLLECTOR_H

#include "exec/key.h"
#include "exec/statement.h"

typedef struct RowCollector
{
	const char *source;
	Key *key;	/* or NULL */
	Ties ties;	/* that equal keys make */
	int hidden; /* columns after the items' own; if there are any, the key comes first */

	/* Of the current chunk */
	Chunk *chunk;
	ChunkLimits limits;
	Items keys;
	bool is_full; /* it has refused a row */

	/* Private */
	TupleDesc desc;	  /* of the items */
	List *references; /* the indexes of their columns that are passed by reference */
	List *key_references;
	int key_positions[INDEX_MAX_KEYS];
	MemoryContext context;
} RowCollector;

extern RowCollector *row_collector_create(const char *source, Key *key, Ties ties, int hidden);
extern void row_collector_set_shape(RowCollector *collector, TupleDesc rows);
extern void row_collector_begin(RowCollector *collector, Chunk *chunk, ChunkLimits limits);
extern bool row_collector_add(RowCollector *collector, const Datum *values, const bool *nulls);
extern bool row_collector_add_in_place(RowCollector *collector, const Datum *values,
									   const bool *nulls);

/* For a statement's hooks, with the collector as their argument */
extern void row_collector_on_plan(QueryDesc *query, void *collector);
extern bool row_collector_on_row(TupleTableSlot *row, void *collector);

#endif
