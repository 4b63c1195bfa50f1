/*
 * isolate.h
 *	  Writes a chunk's good items, and finds its bad ones.
 */
#ifndef BATCH_ISOLATE_H
#define BATCH_ISOLATE_H

#include "engine/pipeline.h"
#include "engine/policy.h"

/* What a step has learned about its errors; zeros for none */
typedef struct IsolationMemory
{
	int screened_chunks; /* how many more to screen before trying them */
	int window;			 /* items to try at once, or 0 for all */
} IsolationMemory;

/* The records before count have been written, or have a fault that may be skipped. */
typedef struct Settled
{
	int count;
	PipelineCounts items;
	SkipTally tally;
	const char *refusal; /* why the step must fail at the next record; or NULL */
	int passed;			 /* records of the earlier parts of a streamed chunk */
} Settled;

extern Settled isolate_chunk(Pipeline *pipeline, const FaultPolicy *policy, IsolationMemory *memory,
							 Chunk *chunk, int end, SkipTally tally);

#endif
