/*
 * sieve.h
 *	  Tests a scan's simplest conditions on bare tuples.
 */
#ifndef BATCH_SIEVE_H
#define BATCH_SIEVE_H

#include "nodes/execnodes.h"

typedef struct Sieve Sieve;

extern Sieve *sieve_create(ScanState *scan);
extern int sieve_keep(Sieve *sieve, HeapTuple *tuples, int count);

#endif
