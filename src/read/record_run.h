/*
 * record_run.h
 *	  Consecutive lines, each a well-formed record whose fields can be used where they lie.
 */
#ifndef BATCH_RECORD_RUN_H
#define BATCH_RECORD_RUN_H

/* Small enough for the text, the bounds and the items to stay in the first-level cache */
#define RUN_RECORDS 128
#define RUN_BOUNDS 2048
#define RUN_BYTES (32 * 1024)

/* A scanner may store the bounds of one more block before it looks for room. */
#define RUN_SLACK 64

/* A shorter run gains nothing. */
#define LEAST_RUN 4

typedef struct RecordRun
{
	/* Learned from the runs before, so that little is scanned in vain */
	int most;
	int pause; /* records to take singly first */
	int patience;

	int count;
	int field_count;
	int stride; /* bounds for each record: one more than its fields if lines end in two bytes */
	char quote; /* a field that starts with it also ends with it; or '\0' */
	bool is_ascii;

	/* The offsets of all delimiters and line ends from the run's start, after a first of -1 */
	int32 bounds[1 + RUN_BOUNDS + RUN_SLACK];
} RecordRun;

static inline void
run_init(RecordRun *run)
{
	run->most = RUN_RECORDS;
	run->pause = run->patience = run->count = 0;
}

/* Takes note of how many of its records were of use. */
static inline void
run_weigh(RecordRun *run, int used)
{
	run->most = Min(2 * (run->count + LEAST_RUN), RUN_RECORDS);
	run->pause = run->patience = used >= Max(LEAST_RUN, run->count / 2) ?
									 0 :
									 Min(2 * run->patience + 1, 2 * RUN_RECORDS);
}

/* The start of one past the last is the run's size. */
static inline uint32
run_start(const RecordRun *run, int record)
{
	return run->bounds[(Size) record * run->stride] + 1;
}

static inline uint32
run_length(const RecordRun *run, int record)
{
	return run->bounds[(Size) record * run->stride + run->field_count] - run_start(run, record);
}

#endif
