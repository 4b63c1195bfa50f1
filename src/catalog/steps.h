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

/* What the next save adds to a step execution */
typedef struct StepCounts
{
	int64 read;
	int64 written;
	int64 filtered;
	int64 skipped[PHASE_COUNT];
	int64 commits;
	int64 rollbacks;
	int64 retries;
	int64 usecs[PHASE_COUNT];
	double share_of_rest; /* as a Chunk has it */
} StepCounts;

/* The row of a step execution, as the next commit will store it */
typedef struct StepRecord
{
	int64 id;
	int64 run_id; /* shared with the executions that it resumes */
	StepCounts counts;

	/* The checkpoint.  When saving, a NULL state keeps what is stored. */
	SkipTally tally;
	Jsonb *reader_state;
	Jsonb *writer_state;
} StepRecord;

/* A step execution that has ended */
typedef struct PastStep
{
	int64 id;
	int pass;
	char *status;
	char *exit_code;
	Jsonb *error;
	bool was_interrupted; /* by a crash */
	bool took_stop;
} PastStep;

/* Where a new step execution stands in its instance */
typedef struct StepPlace
{
	const char *name;
	int pass;
	int64 parent_id;  /* these two may be 0 */
	int64 resumed_id; /* whose checkpoint and context it takes over */
} StepPlace;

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

	/* For a replay; see replays.h */
	int64 position;
	int64 frame;
	StringInfo bytes; /* NULL if raw is just those */
} SkippedItem;

#define LATEST_PASS 0

extern PastStep *steps_find(int64 instance_id, const char *name, bool is_partition, int pass);
extern int64 steps_count_starts(int64 instance_id, const char *name);
extern void steps_note_stop(int64 id);

extern StepRecord steps_begin(const Execution *execution, const StepPlace *place);
extern void steps_load_checkpoint(StepRecord *record);
extern void steps_save(StepRecord *record, const char *completion_code);
extern void steps_add_counts(StepRecord *record);
extern void steps_end_early(int64 id, const char *status, Jsonb *error);
extern char *steps_exit_code(int64 id);

extern void steps_store_skipped(int64 step_execution_id, SkippedItem **items, int count,
								bool fatal);
extern int64 *steps_written_since(const int64 *ids, int *count, bool only_held);
extern int64 steps_supersede_skipped(int64 *ids, int count, int64 execution_id, int64 run_id);

#endif
