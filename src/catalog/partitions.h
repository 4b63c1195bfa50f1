/*
 * partitions.h
 *	  The stored list of a step's partitions.
 */
#ifndef BATCH_PARTITIONS_H
#define BATCH_PARTITIONS_H

#include "catalog/query.h"

typedef struct Partition
{
	char *name;
	Jsonb *bindings;
	Jsonb *slice; /* of the reader, or NULL */
} Partition;

extern void partitions_add(int64 run_id, int number, const Partition *partition);
extern char *partitions_repeated_name(int64 run_id);
extern Partition *partitions_get(int64 run_id, int number);
extern int64 partitions_skips(int64 instance_id, int64 run_id);

#endif
