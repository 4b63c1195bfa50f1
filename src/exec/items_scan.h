/*
 * items_scan.h
 *	  Presents a range of items to a statement as the relation "items".
 */
#ifndef BATCH_ITEMS_SCAN_H
#define BATCH_ITEMS_SCAN_H

#include "executor/execdesc.h"
#include "utils/tuplestore.h"

#include "exec/chunk.h"

#define ITEMS_NAME "items"

typedef struct ItemsScan
{
	ItemRange *range;
	int next;
	Tuplestorestate *store;
} ItemsScan;

extern QueryEnvironment *items_scan_environment(TupleDesc desc, double expected_count);

/* In this order, around ExecutorStart() and after ExecutorEnd() */
extern void items_scan_prepare(ItemsScan *scan, QueryEnvironment *environment, ItemRange *range);
extern void items_scan_begin(ItemsScan *scan, QueryDesc *query);
extern void items_scan_end(ItemsScan *scan);

extern ItemsScan *items_scan_of(PlanState *node);

#endif
