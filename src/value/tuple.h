/*
 * tuple.h
 *	  Forms heap tuples in an arena.
 */
#ifndef BATCH_TUPLE_H
#define BATCH_TUPLE_H

#include "access/htup.h"
#include "access/tupdesc.h"

#include "value/arena.h"

typedef struct TupleLayout TupleLayout;

extern TupleLayout *tuple_layout_create(TupleDesc desc);
extern void tuple_form(HeapTuple tuple, const TupleLayout *layout, Datum *values, bool *nulls,
					   Arena *arena);

#endif
