/*
 * page_fetch.h
 *	  Lets an index scan take a heap page's rows at once.
 */
#ifndef BATCH_PAGE_FETCH_H
#define BATCH_PAGE_FETCH_H

#include "read/row_collector.h"

/* For a SELECT whose rows go to the collector, and for the input of an UPDATE or a DELETE */
extern void page_fetch_for_reader(PlanState *plan, RowCollector *collector);
extern void page_fetch_for_change(PlanState *input);

#endif
