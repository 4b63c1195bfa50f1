/*
 * page_fetch.h
 *	  Speeds up an index scan whose rows lie together.
 */
#ifndef BATCH_PAGE_FETCH_H
#define BATCH_PAGE_FETCH_H

#include "executor/execdesc.h"

/* For a query that has been started.  Does nothing unless its plan is a plain B-tree scan. */
extern void page_fetch_attach(QueryDesc *query);

#endif
