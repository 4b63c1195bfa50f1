/*
 * step.h
 *	  The loop that every kind of step runs in, and what it asks of each kind.
 */
#ifndef BATCH_STEP_H
#define BATCH_STEP_H

#include "catalog/replays.h"
#include "engine/job_run.h"
#include "engine/listeners.h"
#include "engine/policy.h"
#include "engine/throttle.h"

/* What one step execution is to do */
typedef struct StepStart
{
	const StoredStep *step;
	StepPlace place;
	const Bindings *bindings;

	/* For a partition */
	Jsonb *slice;
	Crew *crew;
	bool leads_crew;

	const ReplayedStep *replayed; /* whose skipped items are its input; or NULL */
} StepStart;

typedef struct StepRun
{
	JobRun *job_run;
	const StepStart *start;
	const StoredStep *step;
	Jsonb *definition; /* as it has been tuned */
	int workers;	   /* that are to share its chunks */
	FaultPolicy policy;
	Throttle *throttle;
	Listeners *listeners; /* or NULL */

	/* Of the current attempt */
	StepRecord record;		 /* to be committed with it */
	bool is_speculating;	 /* it is the first of its turn, and may be ahead of other chunks */
	int64 paced_rows;		 /* as the throttle counts them */
	ItemRange items;		 /* for after_chunk, or for the listeners of its error */
	const Chunk *chunk;		 /* that has those items, if it is to commit; or NULL */
	Event error_event;		 /* of the phase that it is in; or EVENT_CHUNK_ERROR */
	SkippedItem *fatal_item; /* set before raising an error that it caused */
} StepRun;

typedef struct StepBody StepBody;

/* Only check() and run_chunk() are required.  The first three run in a transaction. */
struct StepBody
{
	/* Checks the definition against the database, by way of tolerate_missing(). */
	void (*check)(StepBody *body, bool follows_tasklet);

	/* Runs with a snapshot. */
	void (*open)(StepBody *body, StepRun *run);

	/* Does a transaction's work, adds to run->record, and returns true if it was the last. */
	bool (*run_chunk)(StepBody *body, StepRun *run);

	/* After a rollback, returns true to try again at once. */
	bool (*end_chunk)(StepBody *body, StepRun *run, const ErrorData *error);

	/* In a transaction, and instead of open(): cuts its input into slices, as a list of Jsonb. */
	List *(*divide)(StepBody *body, StepRun *run, int count);

	/* Before each chunk: runs other step executions, and returns the error that ends this one. */
	ErrorData *(*delegate)(StepBody *body, StepRun *run);

	/* After the last chunk, or an error: sees what it has delegated to an end. */
	void (*wind_up)(StepBody *body);
	bool is_throttled; /* although it delegates */

	/* Gives its committed place, if other workers can join it there; see ipc/turns.h. */
	bool (*begin_sharing)(StepBody *body, StringInfo place);
	void (*end_sharing)(StepBody *body);
};

extern Outcome step_execute(JobRun *job_run, const StepStart *start);
extern int step_workers(Jsonb *definition);

#endif
