/*
 * zero_pages.h
 *	  Adds many empty pages to a table at once.
 */
#ifndef BATCH_ZERO_PAGES_H
#define BATCH_ZERO_PAGES_H

#include "storage/bufmgr.h"

extern BlockNumber zero_pages_add(Relation table, int *count, BufferAccessStrategy ring);

#endif
