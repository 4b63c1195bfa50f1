/*
 * deform.h
 *	  Takes heap tuples apart.
 */
#ifndef BATCH_DEFORM_H
#define BATCH_DEFORM_H

#include "access/htup_details.h"

typedef struct Deformer Deformer;

extern Deformer *deformer_create(TupleDesc desc);
extern void deform_tuple(const Deformer *deformer, HeapTupleHeader tuple, const char *copy,
						 Datum *values, bool *nulls);

#endif
