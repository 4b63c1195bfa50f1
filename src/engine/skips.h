/*
 * skips.h
 *	  Turns a chunk's faults into skipped items, or into the step's error.
 */
#ifndef BATCH_SKIPS_H
#define BATCH_SKIPS_H

#include "compat.h"
#include "engine/step.h"

extern void skips_store(StepRun *run, Chunk *chunk, int count, bool were_held);
pg_noreturn extern void skips_fail_step(StepRun *run, Chunk *chunk, int index, const char *refusal);

#endif
