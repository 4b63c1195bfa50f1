/*
 * step.h
 *	  The loop that every kind of step runs in, and what it asks of each kind.
 */
#ifndef BATCH_STEP_H
#define BATCH_STEP_H

#include "catalog/jobs.h"
#include "engine/policy.h"
#include "engine/throttle.h"
#include "exec/bindings.h"

/* An execution, as its worker sees it */
typedef struct JobRun
{
	Execution *execution;
	Job *job;
	Bindings *bindings;
	bool noted_unlogged;
} JobRun;

typedef struct StepRun
{
	JobRun *job_run;
	const StoredStep *step;
	FaultPolicy policy;
	Throttle *throttle;
	int64 paced_rows;		 /* of the current chunk, as the throttle counts them */
	StepRecord record;		 /* to be committed with the current chunk */
	SkippedItem *fatal_item; /* set before raising an error that it caused */
} StepRun;

typedef struct StepBody StepBody;

/* All but end_chunk() run in a transaction. */
struct StepBody
{
	/* Checks the definition against the database, by way of tolerate_missing(). */
	void (*check)(StepBody *body, bool follows_tasklet);

	/* May be NULL.  Runs with a snapshot. */
	void (*open)(StepBody *body, StepRun *run);

	/* Does a transaction's work, adds to run->record, and returns true if it was the last. */
	bool (*run_chunk)(StepBody *body, StepRun *run);

	/* May be NULL.  After a rollback, returns true to try again at once. */
	bool (*end_chunk)(StepBody *body, StepRun *run, const ErrorData *error);
};

/* How a step or a job has ended */
typedef struct Outcome
{
	const char *status;
	const char *exit_code;
	Jsonb *error;
} Outcome;

extern Outcome step_execute(JobRun *job_run, const StoredStep *step);
extern Outcome step_outcome_of_error(ErrorData *error);

#endif
