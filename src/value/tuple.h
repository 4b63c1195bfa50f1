/*
 * tuple.h
 *	  Forms heap tuples in an arena.
 */
#ifndef BATCH_TUPLE_H
#define BATCH_TUPLE_H

#include "access/htup.h"
#include "access/tupdesc.h"

#include "value/arena.h"

extern void tuple_form(HeapTuple tuple, TupleDesc desc, Datum *values, bool *nulls, Arena *arena);

#endif
