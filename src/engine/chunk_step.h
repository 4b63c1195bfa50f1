/*
 * chunk_step.h
 *	  The state of a step that reads, processes and writes, for the files chunk_*.c.
 */
#ifndef BATCH_CHUNK_STEP_H
#define BATCH_CHUNK_STEP_H

#include "engine/chunk_size.h"
#include "engine/step.h"
#include "read/reader.h"

/* A worker's part in a step that several share */
typedef struct Sharing
{
	bool is_judged;
	bool is_possible;
	bool
		has_followed; /* the other workers' checkpoint, in a chunk of this turn that has committed */
	bool ends_cut;	  /* with the current chunk */
	StringInfo last_place; /* of the crew, if the leader has yet to follow it */

	/* After a conflict with another chunk, it writes only in its turn for a while. */
	int patience;
	int turns_to_wait;
} Sharing;

/* See chunk_stream.c */
typedef struct Streaming
{
	bool is_ruled_out;
	bool follows_faults;

	/* Of the current chunk */
	bool is_writing;
	bool is_reading; /* a part, for the writer */
	int64 read_usecs;
} Streaming;

typedef struct ChunkStep
{
	StepBody base;
	Reader *reader;
	List *checks;
	Pipeline pipeline;
	bool across_items;
	MemoryContext context;

	bool has_target;
	List *target_columns;
	TupleDesc desc; /* that the statements are prepared for */
	Chunk *chunk;
	ChunkSize size;
	IsolationMemory isolation;
	bool is_firing_deferred;
	bool is_shared; /* by its definition */
	Sharing sharing;
	Streaming streaming;

	/* Items that are held for another try; see held_reader.c */
	bool has_held;
	bool is_reading_held;
	bool has_read_all; /* the current chunk takes the last of the input itself */

	bool ends_input;   /* with the current chunk */
	bool is_finishing; /* only the writer has work left */

	/* The states in the step's row, and what the current chunk makes of them */
	Jsonb *reader_state;
	Jsonb *writer_state;
} ChunkStep;

/* chunk_step.c */
extern void chunk_step_take_states(ChunkStep *step, Jsonb *reader_state, Jsonb *writer_state);

/* chunk_share.c */
extern void chunk_share_judge(ChunkStep *step, bool is_required);
extern ChunkLimits chunk_share_begin(ChunkStep *step, StepRun *run);
extern void chunk_share_before_writing(ChunkStep *step, const StepRun *run);
extern void chunk_share_settle(ChunkStep *step, StepRun *run, Settled *settled);
extern void chunk_share_end(ChunkStep *step, const StepRun *run, const ErrorData *error);
extern bool chunk_share_offer(StepBody *body, StringInfo place);
extern void chunk_share_withdraw(StepBody *body);

/* chunk_stream.c */
extern bool chunk_stream_suits(const ChunkStep *step);
extern bool chunk_stream_plan(const ChunkStep *step, ChunkLimits *limits);
extern bool chunk_stream_write(ChunkStep *step, StepRun *run, Settled *settled);
extern bool chunk_stream_end(ChunkStep *step, const StepRun *run, const ErrorData *error);

/* The reader may have found that earlier skips have been corrected. */
static inline SkipTally
chunk_step_tally(const Chunk *chunk, SkipTally tally)
{
	if (chunk->withdrawn_skips == 0)
		return tally;
	return (SkipTally){tally.records - chunk->withdrawn_skips, tally.skips - chunk->withdrawn_skips,
					   0, tally.held};
}

#endif
