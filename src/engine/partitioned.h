/*
 * partitioned.h
 *	  A step that runs as several partitions, each a step execution of its own.
 */
#ifndef BATCH_PARTITIONED_H
#define BATCH_PARTITIONED_H

#include "engine/step.h"

extern bool partitioned_is(Jsonb *definition);
extern ErrorData *partitioned_judge_restart(const StepStart *start, Jsonb *state);
extern Bindings *partitioned_check(Jsonb *definition, const Bindings *bindings,
								   bool follows_tasklet);
extern StepBody *partitioned_create(Jsonb *definition, const Bindings *bindings);
extern void partitioned_assist(JobRun *job_run, int step, Crew *crew);

#endif
