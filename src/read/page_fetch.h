/*
 * page_fetch.h
 *	  Lets an index scan take a heap page's rows at once.
 */
#ifndef BATCH_PAGE_FETCH_H
#define BATCH_PAGE_FETCH_H

#include "read/row_collector.h"

/* Of a SELECT whose rows go to a collector */
typedef struct PageReader
{
	RowCollector *collector;
	bool works_ahead; /* is set if it may do more than its first rows need, as to sort them */
} PageReader;

extern void page_fetch_for_reader(PlanState *plan, PageReader *reader);

/* For the input of an UPDATE or a DELETE */
extern void page_fetch_for_change(PlanState *input);

#endif
