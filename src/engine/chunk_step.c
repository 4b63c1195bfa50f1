/*
 * chunk_step.c
 *	  The step that reads, processes and writes.
 *
 * This file puts one chunk together: it has it read and checked, has isolate.c
 * write it, and saves the state of whatever part of it was settled.  It knows no
 * format and no target.  step.c commits, retries and loops.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "engine/checks.h"
#include "engine/isolate.h"
#include "engine/skips.h"
#include "engine/step_kinds.h"
#include "engine/tolerate.h"
#include "read/reader.h"
#include "value/json.h"

/* An adaptive chunk starts small, in case items are slow, and grows to these. */
#define FIRST_CHUNK_RECORDS 128
#define CHUNK_GROWTH 8
#define TARGET_CHUNK_USECS 250000
#define TARGET_CHUNK_BYTES ((Size) 12 * 1024 * 1024)

/* Even a fixed chunk_size ends here, so that its text fits one buffer. */
#define MAX_CHUNK_RECORDS (PG_INT32_MAX / 4)
#define MAX_CHUNK_BYTES ((Size) 1024 * 1024 * 1024)

typedef struct ChunkStep
{
	StepBody base;
	Reader *reader;
	List *checks;
	Pipeline pipeline;
	bool across_items;
	int fixed_size; /* or 0 */
	MemoryContext context;

	List *target_columns;
	TupleDesc desc; /* that the statements are prepared for */
	Chunk *chunk;
	int size; /* of the next chunk */
	IsolationMemory isolation;
	bool is_firing_deferred;

	/* The states in the step's row, and what the current chunk makes of them */
	Jsonb *reader_state;
	Jsonb *writer_state;
} ChunkStep;

static void
prepare_processing(ChunkStep *step, TupleDesc desc)
{
	checks_prepare(step->checks, desc, step->across_items);
	if (step->pipeline.processor != NULL)
		processor_prepare(step->pipeline.processor, desc, step->across_items);
}

static void
prepare_writing(ChunkStep *step, TupleDesc desc)
{
	Processor *processor = step->pipeline.processor;
	Writer *writer = step->pipeline.writer;

	writer->set_shape(writer, processor ? processor->desc : desc,
					  processor ? processor->untyped : NULL);
}

static void
find_target_columns(void *argument)
{
	ChunkStep *step = argument;
	MemoryContext caller = MemoryContextSwitchTo(step->context);

	step->target_columns = step->pipeline.writer->columns(step->pipeline.writer);
	MemoryContextSwitchTo(caller);
}

static void
check_statements(void *argument)
{
	ChunkStep *step = argument;
	List *columns = step->reader->columns(step->reader, step->target_columns);
	TupleDesc desc = columns_to_desc(columns);

	if (columns != NIL)
		prepare_processing(step, desc);
	if (columns != NIL && step->target_columns != NIL)
		prepare_writing(step, desc);
}

static void
check_chunk_step(StepBody *body, bool follows_tasklet)
{
	ChunkStep *step = (ChunkStep *) body;

	checks_check_parameter_names(step->checks);
	if (step->pipeline.processor != NULL)
		processor_check_parameter_names(step->pipeline.processor);
	(void) tolerate_missing(find_target_columns, step, false);
	(void) tolerate_missing(check_statements, step, follows_tasklet);
}

static const char *
rows_lost(void *writer, Jsonb *state)
{
	return ((Writer *) writer)->rows_lost(writer, state);
}

static void
open_chunk_step(StepBody *body, StepRun *run)
{
	ChunkStep *step = (ChunkStep *) body;
	const JobRun *job_run = run->job_run;
	ReaderStep reader_step;

	step->reader_state = run->record.reader_state;
	step->writer_state = run->record.writer_state;
	if (step->writer_state != NULL)
		step->pipeline.writer->restore(step->pipeline.writer, step->writer_state);
	find_target_columns(step);
	reader_step = (ReaderStep){
		.owner = files_owner(job_run->job, run->step->name, run->record.run_id),
		.execution_id = job_run->execution->id,
		.target_columns = step->target_columns,
		.state = step->reader_state,
		.rows_lost = rows_lost,
		.writer = step->pipeline.writer,
	};
	step->reader->open(step->reader, &reader_step);

	/* With no limit, the first chunk should show whether every item fails. */
	step->size = run->policy.skip_limit == NO_SKIP_LIMIT ? CHUNK_MAX_FAULTS : FIRST_CHUNK_RECORDS;

	/* A child may come before its parent, which is right only within one statement. */
	if (step->pipeline.writer->refers_to_itself)
		step->size = MAX_CHUNK_RECORDS;
	if (step->fixed_size > 0)
		step->size = step->fixed_size;
	step->chunk = chunk_create();
}

static void
prepare_for_shape(ChunkStep *step, TupleDesc desc)
{
	step->desc = NULL;
	PushActiveSnapshot(GetTransactionSnapshot());
	prepare_processing(step, desc);
	prepare_writing(step, desc);
	PopActiveSnapshot();
	step->desc = desc;
}

/*
 * Returns how many records to commit, or fails the step.  An adaptive chunk ends
 * before the record that fails it, so what is kept does not depend on timing; the
 * next chunk starts with that record, and fails.  Skips that lead up to it are
 * not kept, because a mistake in the step itself would cause just such a series.
 */
static int
records_to_commit(ChunkStep *step, StepRun *run, const Settled *settled)
{
	Chunk *chunk = step->chunk;
	int count = settled->count;
	const char *refusal;

	if (settled->refusal != NULL)
	{
		while (count > 0 && chunk->faults[count - 1] != NULL)
			count--;
		if (count == 0 || step->fixed_size > 0)
			skips_fail_step(run, chunk, settled->count, settled->refusal);
		return count;
	}

	refusal = count < chunk->items.count ? NULL :
										   policy_judge_end(&run->policy, &settled->tally, chunk);
	if (refusal != NULL)
	{
		int first_fault = 0;

		while (first_fault < count && chunk->faults[first_fault] == NULL)
			first_fault++;
		skips_fail_step(run, chunk, first_fault, refusal);
	}
	return count;
}

/* Returns the state if it differs from the stored one, and otherwise NULL. */
static Jsonb *
if_changed(Jsonb *state, const Jsonb *stored)
{
	if (state != NULL && stored != NULL && VARSIZE(state) == VARSIZE(stored) &&
		memcmp(state, stored, VARSIZE(state)) == 0)
		return NULL;
	return state;
}

static void
save_chunk(ChunkStep *step, StepRun *run, const Settled *settled, int count)
{
	StepRecord *record = &run->record;
	Writer *writer = step->pipeline.writer;
	int64 unread = record->skip_count[PHASE_READ];
	const char *refusal;

	(void) policy_admit(&run->policy, &record->tally, step->chunk->faults, 0, count, &refusal);
	skips_store(run, step->chunk, count);
	record->read_count += count - (record->skip_count[PHASE_READ] - unread);
	record->write_count += settled->items.written;
	record->filter_count += settled->items.filtered;
	record->commit_count += count > 0;

	record->reader_state = if_changed(step->reader->save(step->reader, step->chunk, count),
									  step->reader_state);
	record->writer_state = settled->items.written == 0 ?
							   NULL :
							   if_changed(writer->save(writer), step->writer_state);
}

static void
adapt_size(ChunkStep *step, const Settled *settled, int64 usecs)
{
	Processor *processor = step->pipeline.processor;
	int count = settled->count;
	double size = step->size;

	if (settled->refusal != NULL || count == 0)
		return;

	/* What is read past the point where a chunk must end is read in vain. */
	if (count < step->chunk->items.count)
		size = count + count / 2.0 + 1;
	else if (count == step->size)
		size *= step->isolation.screened_chunks > 0 ? 2 : CHUNK_GROWTH;

	if (step->fixed_size > 0)
		size = Min(size, step->fixed_size);
	else if (count >= step->size || usecs > TARGET_CHUNK_USECS)
		size = Min(size, (double) count * TARGET_CHUNK_USECS / (double) Max(usecs, 1));
	if (step->fixed_size == 0 && processor != NULL && processor->output.count > 0)
		size = Min(size,
				   (double) count * TARGET_CHUNK_BYTES / (double) items_size(&processor->output));
	step->size = (int) Max(1, Min(size, MAX_CHUNK_RECORDS));
}

/* Adds the time since the last lap to a phase. */
static TimestampTz
lap(StepRun *run, Phase phase, TimestampTz since)
{
	TimestampTz now = GetCurrentTimestamp();

	run->record.usecs[phase] += now - since;
	return now;
}

static bool
run_chunk(StepBody *body, StepRun *run)
{
	ChunkStep *step = (ChunkStep *) body;
	Chunk *chunk = step->chunk;
	SkipTally *tally = &run->record.tally;
	TimestampTz start = GetCurrentTimestamp();
	TimestampTz time;
	Settled settled;
	int count;

	chunk_reset(chunk);
	MemoryContextSwitchTo(chunk->context);
	step->reader->read(step->reader, chunk,
					   (ChunkLimits){step->size,
									 step->fixed_size > 0 ? MAX_CHUNK_BYTES : TARGET_CHUNK_BYTES});
	if (chunk->withdrawn_skips > 0)
		*tally = (SkipTally){tally->records - chunk->withdrawn_skips,
							 tally->skips - chunk->withdrawn_skips};
	time = lap(run, PHASE_READ, start);

	if (chunk->items.desc != step->desc)
		prepare_for_shape(step, chunk->items.desc);
	count = checks_run(step->checks, chunk, &run->policy);
	time = lap(run, PHASE_PROCESS, time);

	step->pipeline.process_usecs = 0;
	settled = isolate_chunk(&step->pipeline, &run->policy, &step->isolation, chunk, count, *tally);
	step->is_firing_deferred = true;
	AfterTriggerFireDeferred();
	step->is_firing_deferred = false;
	count = records_to_commit(step, run, &settled);
	save_chunk(step, run, &settled, count);
	run->record.usecs[PHASE_PROCESS] += step->pipeline.process_usecs;
	time = lap(run, PHASE_WRITE, time + step->pipeline.process_usecs);

	adapt_size(step, &settled, time - start);
	return chunk->ends_input && count == chunk->items.count;
}

static void
keep_state(ChunkStep *step, Jsonb **kept, const Jsonb *state)
{
	*kept = memcpy(MemoryContextAlloc(step->context, VARSIZE(state)), state, VARSIZE(state));
}

static bool
end_chunk(StepBody *body, StepRun *run, const ErrorData *error)
{
	ChunkStep *step = (ChunkStep *) body;
	bool failed_deferred = step->is_firing_deferred;

	step->is_firing_deferred = false;
	step->reader->end_chunk(step->reader, error == NULL);
	if (error == NULL && run->record.reader_state != NULL)
		keep_state(step, &step->reader_state, run->record.reader_state);
	if (error == NULL && run->record.writer_state != NULL)
	{
		keep_state(step, &step->writer_state, run->record.writer_state);
		step->pipeline.writer->restore(step->pipeline.writer, step->writer_state);
	}

	/* A deferred constraint has failed the whole chunk: from now on, look for the item. */
	if (!failed_deferred || step->pipeline.forces_deferred ||
		!policy_blames_item(&run->policy, error))
		return false;
	step->pipeline.forces_deferred = true;
	return true;
}

StepBody *
chunk_step_create(Jsonb *definition, const Bindings *bindings)
{
	ChunkStep *step = palloc0(sizeof(ChunkStep));
	char *processor = json_get_text(definition, "processor");

	step->base = (StepBody){check_chunk_step, open_chunk_step, run_chunk, end_chunk};
	step->context = CurrentMemoryContext;
	step->reader = reader_create(json_require_object(definition, "reader"), bindings);
	step->checks = checks_create(json_get_texts(definition, "checks"), bindings);
	step->pipeline.processor = processor != NULL ? processor_create(processor, bindings) : NULL;
	step->pipeline.writer = writer_create(json_require_object(definition, "writer"), bindings);
	step->across_items = json_get_bool(definition, "across_items", false);
	step->fixed_size = (int) json_get_number(definition, "chunk_size", 0, 1, PG_INT32_MAX);
	return &step->base;
}
