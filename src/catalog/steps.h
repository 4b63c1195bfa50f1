/*
 * steps.h
 *	  Step executions, their checkpoints and their skipped items.
 */
#ifndef BATCH_STEPS_H
#define BATCH_STEPS_H

#include "catalog/executions.h"

typedef enum Phase
{
	PHASE_READ,
	PHASE_PROCESS,
	PHASE_WRITE,
} Phase;

#define PHASE_COUNT (PHASE_WRITE + 1)

/* What the skip limits are judged on: a step's totals over all its restarts */
typedef struct SkipTally
{
	int64 records;
	int64 skips;
	int64 skips_in_a_row;
	int64 held; /* for another try, and in no other count; not stored */
} SkipTally;

/* The row of a step execution, as the next commit will store it */
typedef struct StepRecord
{
	int64 id;
	int64 run_id; /* shared with the executions that it resumes */
	int64 read_count;
	int64 write_count;
	int64 filter_count;
	int64 skip_count[PHASE_COUNT];
	int64 commit_count;
	int64 rollback_count;
	int64 retry_count;
	int64 usecs[PHASE_COUNT];
	SkipTally tally;

	/* Inherited when the step begins; when saving, NULL keeps what is stored */
	Jsonb *reader_state;
	Jsonb *writer_state;
} StepRecord;

typedef struct SkippedItem
{
	int64 id; /* set once it is stored */
	Phase phase;
	const char *source;
	int64 line;
	char *raw;
	bool raw_is_cut;
	Jsonb *item;
	const char *column;
	const ErrorData *error;
	bool is_held;
} SkippedItem;

extern char *steps_begin(const Execution *execution, const char *name, StepRecord *record);
extern void steps_save(const StepRecord *record, const char *status, const char *exit_code,
					   Jsonb *error);
extern void steps_store_skipped(int64 step_execution_id, SkippedItem **items, int count,
								bool fatal);
extern int64 *steps_written_since(const int64 *ids, int *count);
extern int64 steps_supersede_skipped(int64 *ids, int count, int64 execution_id, int64 run_id);

#endif
