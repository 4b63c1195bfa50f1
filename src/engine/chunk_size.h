/*
 * chunk_size.h
 *	  How many records the next chunk should have.
 */
#ifndef BATCH_CHUNK_SIZE_H
#define BATCH_CHUNK_SIZE_H

#include "engine/isolate.h"

#define CHUNK_TARGET_USECS 250000

typedef struct ChunkSize
{
	int fixed; /* the step's chunk_size, or 0 */
	int next;
	const Jsonb *definition; /* that it was last tuned to */
	int64 earlier_calls;	 /* of items_function.c, by other steps */
	double most_rows;		 /* that a throttle allows a chunk, or 0 */

	/* For a writer that changes only some of its items' rows */
	int64 most_changed;
	int64 change_budget;
} ChunkSize;

/* What a chunk has shown */
typedef struct ChunkMeasure
{
	int records; /* that were read */
	int settled;
	int64 rows;			  /* as a throttle counts them */
	Size processed_bytes; /* or 0 */
	int64 usecs;
	bool has_faults;
	bool may_stream; /* the next */
} ChunkMeasure;

extern ChunkSize chunk_size_begin(Jsonb *definition, const FaultPolicy *policy,
								  double rows_per_second);
extern void chunk_size_tune(ChunkSize *size, Jsonb *definition, double rows_per_second);
extern ChunkLimits chunk_size_cut_limits(const ChunkSize *size);
extern void chunk_size_adapt_cut(ChunkSize *size, const ChunkMeasure *chunk, bool took_all);
extern ChunkLimits chunk_size_limits(const ChunkSize *size);
extern int64 chunk_size_change_budget(const ChunkSize *size);
extern void chunk_size_exceeded_budget(ChunkSize *size);
extern void chunk_size_adapt(ChunkSize *size, const ChunkMeasure *chunk);

#endif
