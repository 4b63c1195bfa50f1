/*
 * remote_job.h
 *	  The job that a node runs for one step of a manager.
 */
#ifndef BATCH_REMOTE_JOB_H
#define BATCH_REMOTE_JOB_H

#include "engine/step.h"

/* What a step with nodes sends to them */
typedef enum UnitKind
{
	UNITS_OF_PARTITIONS,
	UNITS_OF_CHUNKS,
} UnitKind;

extern void remote_job_check(const StoredStep *step);
extern Jsonb *remote_job_describe(const StepRun *run, UnitKind kind, Jsonb *overrides);

#endif
