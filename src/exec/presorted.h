/*
 * presorted.h
 *	  Spares a plan the sorting of items that are in order already.
 */
#ifndef BATCH_PRESORTED_H
#define BATCH_PRESORTED_H

#include "executor/execdesc.h"

#include "exec/chunk.h"

extern bool presorted_skip_sort(QueryDesc *query, const ItemRange *range);

#endif
