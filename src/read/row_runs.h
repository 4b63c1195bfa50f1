/*
 * row_runs.h
 *	  Gives a collector many rows at once.
 */
#ifndef BATCH_ROW_RUNS_H
#define BATCH_ROW_RUNS_H

#include "read/row_collector.h"
#include "value/deform.h"

extern double row_runs_room(const RowCollector *collector);
extern void row_runs_add_tuples(RowCollector *collector, HeapTuple *tuples, int count,
								const Deformer *deformer);
extern void row_runs_add_numbers(RowCollector *collector, int64 first, int count);

#endif
