/*
 * foreign_batch.h
 *	  Has an INSERT send its rows to a foreign server many at a time.
 */
#ifndef BATCH_FOREIGN_BATCH_H
#define BATCH_FOREIGN_BATCH_H

#include "nodes/execnodes.h"

extern void foreign_batch_enable(ResultRelInfo *target);

#endif
