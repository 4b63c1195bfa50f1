/*
 * chunk_step.c
 *	  The step that reads, processes and writes.
 *
 * This file puts one chunk together: it has it read and checked, has isolate.c
 * write it, and saves the state of whatever part of it was settled.  It knows no
 * format and no target.  step_loop.c commits and retries.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "engine/attempt.h"
#include "engine/checks.h"
#include "engine/chunk_step.h"
#include "engine/partitioned.h"
#include "engine/skips.h"
#include "engine/step_kinds.h"
#include "engine/tolerate.h"
#include "errors.h"
#include "exec/context.h"
#include "exec/table_use.h"
#include "ipc/turns.h"
#include "read/held_reader.h"
#include "read/replay_reader.h"
#include "value/json.h"

static void
prepare_processing(ChunkStep *step, TupleDesc desc)
{
	checks_prepare(step->checks, desc, step->across_items);
	if (step->pipeline.processor != NULL)
		processor_prepare(step->pipeline.processor, desc, step->reader->group_by,
						  step->across_items);
}

static void
prepare_writing(ChunkStep *step, TupleDesc desc)
{
	Processor *processor = step->pipeline.processor;
	Writer *writer = step->pipeline.writer;

	writer->set_shape(writer, processor ? processor->desc : desc,
					  processor ? processor->untyped : NULL);
	step->pipeline.is_absorbed = processor != NULL && processor->is_projection &&
								 step->pipeline.listeners == NULL && writer->absorb != NULL &&
								 writer->absorb(writer, statement_text(processor->select), desc);
}

static void
find_target_columns(void *argument)
{
	ChunkStep *step = argument;
	Writer *writer = step->pipeline.writer;
	MemoryContext caller = MemoryContextSwitchTo(step->context);

	if (writer->columns != NULL)
		step->target_columns = writer->columns(writer);
	step->has_target = true;
	MemoryContextSwitchTo(caller);
}

static void
tell_reader_of_writes(ChunkStep *step)
{
	List *statements = step->pipeline.writer->statements(step->pipeline.writer);

	if (step->pipeline.processor != NULL)
		statements = lcons(step->pipeline.processor->select, list_copy(statements));
	step->reader->heed(step->reader, table_use_of_statements(statements));
}

/* A file is expected to have its target's columns, but may well lack one that takes no value. */
static bool
may_lack_identity(const Reader *reader, List *columns)
{
	ListCell *cell;

	foreach(cell, reader->heed == NULL ? columns : NIL)
	{
		if (((Column *) lfirst(cell))->is_identity)
			return true;
	}
	return false;
}

static void
check_statements(void *argument)
{
	ChunkStep *step = argument;
	List *columns = step->reader->columns(step->reader, step->target_columns);
	TupleDesc desc = columns_to_desc(columns);

	/* A file's columns may be known only once it is there. */
	if (columns == NIL && step->reader->heed == NULL)
		return;
	prepare_processing(step, desc);
	if (step->has_target)
		prepare_writing(step, desc);
	if (step->reader->heed != NULL && step->has_target)
		tell_reader_of_writes(step);
	if (step->is_shared && step->has_target && !may_lack_identity(step->reader, columns))
		chunk_share_judge(step, true);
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
rows_lost(void *argument, Jsonb *state)
{
	Writer *writer = argument;

	return writer->rows_lost != NULL ? writer->rows_lost(writer, state) : NULL;
}

static void
keep_state(ChunkStep *step, Jsonb **kept, const Jsonb *state)
{
	if (*kept != NULL)
		pfree(*kept);
	*kept = json_copy(step->context, state);
}

/* Takes states that have been committed.  NULL keeps the last. */
void
chunk_step_take_states(ChunkStep *step, Jsonb *reader_state, Jsonb *writer_state)
{
	Writer *writer = step->pipeline.writer;

	if (reader_state != NULL)
		keep_state(step, &step->reader_state, reader_state);
	if (writer_state != NULL)
		keep_state(step, &step->writer_state, writer_state);
	if (writer_state != NULL && writer->restore != NULL)
		writer->restore(writer, step->writer_state);
}

static void
turn_to_skipped_items(ChunkStep *step, const StepRun *run)
{
	if (step->pipeline.writer->finish != NULL)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot replay step \"%s\", which writes a file", run->step->name));
	step->reader = replay_reader_create(step->reader, run->start->replayed, run->record.run_id,
										step->target_columns);
}

static void
open_reader(ChunkStep *step, const StepRun *run, bool is_to_divide)
{
	const JobRun *job_run = run->job_run;

	find_target_columns(step);
	if (step->reader->heed != NULL)
		check_statements(step);
	if (run->start->replayed != NULL)
		turn_to_skipped_items(step, run);
	else if (!step->is_finishing)
		step->reader->open(step->reader,
						   &(ReaderStep){
							   .owner = files_owner(job_run->job, run->step->name,
													run->record.run_id),
							   .execution_id = job_run->execution->id,
							   .target_columns = step->target_columns,
							   .state = step->reader_state,
							   .is_shared = run->workers > 1,
							   .is_to_divide = is_to_divide,
							   .slice = run->start->slice,
							   .rows_lost = rows_lost,
							   .writer = step->pipeline.writer,
							   .publishes_at_end = step->pipeline.writer->finish != NULL,
						   });
}

static void
open_chunk_step(StepBody *body, StepRun *run)
{
	ChunkStep *step = (ChunkStep *) body;
	Writer *writer = step->pipeline.writer;

	chunk_step_take_states(step, run->record.reader_state, run->record.writer_state);
	context_require_inputs(json_get_object(step->reader_state, "context"));
	if (writer->open != NULL)
		writer->open(writer, &(WriterStep){run->record.run_id, attempt_is_test()});
	step->is_finishing = json_get_bool(step->reader_state, "is_exhausted", false);
	step->pipeline.listeners = run->listeners;
	open_reader(step, run, false);

	step->size = chunk_size_begin(run->definition, &run->policy, throttle_rate(run->throttle));
	step->has_held = step->reader_state != NULL && held_reader_has_items(run->record.run_id);
	step->chunk = chunk_create();
}

static List *
divide_chunk_step(StepBody *body, StepRun *run, int count)
{
	ChunkStep *step = (ChunkStep *) body;
	List *slices;

	PushActiveSnapshot(GetTransactionSnapshot());
	open_reader(step, run, true);
	slices = step->reader->divide(step->reader, count);
	PopActiveSnapshot();
	return slices;
}

static void
prepare_for_shape(ChunkStep *step, TupleDesc desc)
{
	step->desc = NULL;
	listeners_forget_shapes(step->pipeline.listeners);
	PushActiveSnapshot(GetTransactionSnapshot());
	prepare_processing(step, desc);
	prepare_writing(step, desc);
	PopActiveSnapshot();
	step->desc = desc;
}

/*
 * Has the chunk read again, up to the last place before the count at which it can
 * end.  Returns only if there is none.
 */
static void
redo_shorter(ChunkStep *step, int count)
{
	while (chunk_is_tied(step->chunk, count))
		count--;
	if (count == 0)
		return;
	step->size.next = count;
	chunk_redo();
}

static bool
can_end_at(const Chunk *chunk, int count)
{
	return count == chunk->items.count || (!chunk->is_indivisible && !chunk_is_tied(chunk, count));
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
	const char *refusal = settled->refusal;

	while (refusal != NULL && count > 0 && chunk->faults[count - 1] != NULL)
		count--;
	if (!can_end_at(chunk, count) && (refusal == NULL || step->size.fixed == 0))
		redo_shorter(step, count);
	if (refusal != NULL && (count == 0 || step->size.fixed > 0 || !can_end_at(chunk, count)))
		skips_fail_step(run, chunk, settled->count, refusal);
	if (count < chunk->items.count)
		return count;

	step->has_read_all = chunk->ends_input && !step->is_reading_held &&
						 (step->has_held || settled->tally.held > 0);
	chunk->ends_input &= !step->has_read_all;
	refusal = policy_judge_end(&run->policy, &settled->tally, chunk);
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

/* Past the records that it expected, each chunk goes half of the way that is left. */
static double
share_of_rest(const Chunk *chunk, int count, int64 records_so_far)
{
	if (chunk->expected_records == 0 || count == 0)
		return Min(chunk->share_of_rest, 1);
	return count / (count + Max(chunk->expected_records - (double) records_so_far, count));
}

/* A queue keeps no position, so it may be read by any condition. */
static Jsonb *
save_reader(ChunkStep *step, int count)
{
	Jsonb *state = step->reader->save(step->reader, step->chunk, count);
	Jsonb *inputs = context_inputs();
	JsonbParseState *more;

	context_choose_input(false);
	if (state == NULL || inputs == NULL || step->reader->consumes)
		return state;
	more = json_begin();
	json_add_jsonb(more, "context", inputs);
	return json_merge(state, json_end(more));
}

static void
save_chunk(ChunkStep *step, StepRun *run, const Settled *settled, int count)
{
	StepRecord *record = &run->record;
	Writer *writer = step->pipeline.writer;
	int64 unread = record->counts.skipped[PHASE_READ];
	int64 passed_over = writer->changes_some ? settled->items.filtered : 0;
	int64 held = record->tally.held;
	bool has_news = settled->items.written > 0 ||
					(writer->finish != NULL && step->chunk->ends_input);
	const char *refusal;

	(void) policy_admit(&run->policy, &record->tally, step->chunk->faults, 0, count, &refusal);
	held = record->tally.held - held;
	skips_store(run, step->chunk, count, step->is_reading_held);
	if (held > 0 && !step->is_reading_held)
		held_reader_hold(record->run_id, step->chunk, count);
	record->counts.read += settled->passed + count - held - passed_over -
						   (record->counts.skipped[PHASE_READ] - unread);
	run->paced_rows = writer->changes_some ? settled->items.written : settled->passed + count;
	record->counts.written += settled->items.written;
	record->counts.filtered += settled->items.filtered - passed_over;
	record->counts.commits += settled->passed + count > 0;

	record->reader_state = if_changed(save_reader(step, count), step->reader_state);
	record->counts.share_of_rest = share_of_rest(step->chunk, count, record->tally.records);
	record->writer_state = !has_news || writer->save == NULL ?
							   NULL :
							   if_changed(writer->save(writer), step->writer_state);
}

static void
adapt_size(ChunkStep *step, const StepRun *run, const Settled *settled, int64 usecs)
{
	Chunk *chunk = step->chunk;
	Processor *processor = step->pipeline.processor;
	bool has_output = step->pipeline.ran != NULL && processor->output.count > 0;
	ChunkMeasure measure = {settled->passed + chunk->items.count,
							settled->passed + settled->count,
							run->paced_rows,
							Max(has_output ? items_size(&processor->output) : 0,
								step->pipeline.writer->held_bytes),
							usecs,
							step->isolation.screened_chunks > 0,
							chunk_stream_suits(step) && chunk->fault_count == 0};

	double per_item = step->pipeline.writer->usecs_per_item;

	if (settled->refusal != NULL || per_item < 0)
		return;
	measure.usecs += (int64) (per_item * settled->count);
	if (!turn_is_taken())
		chunk_size_adapt(&step->size, &measure);
	else if (!step->sharing.has_followed)
	{
		measure.processed_bytes = Max(measure.processed_bytes, chunk_bytes(chunk));
		chunk_size_adapt_cut(&step->size, &measure, step->sharing.ends_cut);
	}
}

/* A group is skipped whole, so none of its items is held.  A replay can simply be repeated. */
static void
set_terms(ChunkStep *step, StepRun *run)
{
	Writer *writer = step->pipeline.writer;
	bool may_hold = step->is_reading_held ?
						held_reader_has_hope(step->reader) :
						step->reader->group_by == NIL && run->start->replayed == NULL;

	run->policy.held_constraints = may_hold ? writer->self_references : NIL;
	writer->change_budget = chunk_size_change_budget(&step->size);
	writer->held_bytes = 0;
	step->pipeline.process_usecs = 0;
}

/* The clock of the phases stands still while a chunk waits for its turn. */
static int64
working_time(void)
{
	return GetCurrentTimestamp() - turn_waited_usecs();
}

/* Adds the time since the last lap to a phase. */
static int64
lap(StepRun *run, Phase phase, int64 since)
{
	int64 now = working_time();

	run->record.counts.usecs[phase] += now - since;
	return now;
}

/* What a listener has seen read must commit, or it would see that again. */
static void
read_chunk(ChunkStep *step, StepRun *run, ChunkLimits limits)
{
	Chunk *chunk = step->chunk;

	listeners_fire(run->listeners, EVENT_BEFORE_READ, (EventDetail){0});
	run->error_event = EVENT_READ_ERROR;
	run->items = (ItemRange){&chunk->items};
	context_choose_input(true);
	step->reader->read(step->reader, chunk, limits);

	/* A DML step's own statement has the condition. */
	context_choose_input(step->pipeline.writer->changes_some);
	chunk->ends_input &= !turn_is_taken();
	run->record.tally = chunk_step_tally(chunk, run->record.tally);

	run->error_event = EVENT_CHUNK_ERROR;
	if (chunk->items.desc != NULL && chunk->items.desc != step->desc)
		prepare_for_shape(step, chunk->items.desc);
	if (run->workers > 1 && step->desc != NULL && !step->sharing.is_judged)
		chunk_share_judge(step, step->is_shared);
	if (chunk->items.count > 0 && run->listeners != NULL)
	{
		ItemRange all = {&chunk->items, chunk->faults, 0, chunk->items.count};

		chunk->is_indivisible |= listeners_hear(run->listeners, EVENT_BEFORE_CHUNK) ||
								 listeners_hear(run->listeners, EVENT_AFTER_READ);
		listeners_fire(run->listeners, EVENT_BEFORE_CHUNK, (EventDetail){&all});
		listeners_fire(run->listeners, EVENT_AFTER_READ, (EventDetail){&all});
	}
}

static void
read_and_write(ChunkStep *step, StepRun *run)
{
	Chunk *chunk = step->chunk;
	int64 start = working_time();
	int64 time;
	ChunkLimits limits;
	bool may_stream;
	Settled settled;
	int count;

	chunk_reset(chunk);
	MemoryContextSwitchTo(chunk->context);
	step->has_read_all = false;
	chunk_size_tune(&step->size, run->definition, throttle_rate(run->throttle));
	limits = chunk_share_begin(step, run);
	may_stream = chunk_stream_plan(step, &limits);
	read_chunk(step, run, limits);
	time = lap(run, PHASE_READ, start);

	run->error_event = EVENT_PROCESS_ERROR;
	count = checks_run(step->checks, chunk, &run->policy);
	time = lap(run, PHASE_PROCESS, time);

	set_terms(step, run);
	chunk_share_before_writing(step, run);
	step->pipeline.error_event = &run->error_event;
	if (!may_stream || !chunk_stream_write(step, run, &settled))
		settled = isolate_chunk(&step->pipeline, &run->policy, &step->isolation, chunk, count,
								run->record.tally);
	run->error_event = EVENT_WRITE_ERROR;
	chunk_share_settle(step, run, &settled);
	step->is_firing_deferred = true;
	attempt_fire_deferred();
	step->is_firing_deferred = false;

	run->error_event = EVENT_CHUNK_ERROR;
	count = records_to_commit(step, run, &settled);
	save_chunk(step, run, &settled, count);
	run->items = (ItemRange){&chunk->items, chunk->faults, 0, count};
	run->chunk = chunk;
	run->record.counts.usecs[PHASE_PROCESS] += step->pipeline.process_usecs;
	run->record.counts.usecs[PHASE_READ] += step->streaming.read_usecs;
	time = lap(run, PHASE_WRITE, time + step->pipeline.process_usecs + step->streaming.read_usecs);

	step->sharing.ends_cut = chunk->ends_cut && count == chunk->items.count;
	step->ends_input = chunk->ends_input && count == chunk->items.count;
	adapt_size(step, run, &settled, time - start);
}

/* Once a writer has begun to finish, no restart may give it more items. */
static Jsonb *
exhausted_state(Jsonb *last)
{
	JsonbParseState *state = json_begin();

	if (last != NULL)
		json_add_all(state, last);
	json_add_datum(state, "is_exhausted", BoolGetDatum(true), false, BOOLOID);
	return json_end(state);
}

static bool
run_chunk(StepBody *body, StepRun *run)
{
	ChunkStep *step = (ChunkStep *) body;
	Writer *writer = step->pipeline.writer;
	StepRecord *record = &run->record;
	bool is_done = false;

	if (step->is_finishing)
	{
		chunk_reset(step->chunk);
		MemoryContextSwitchTo(step->chunk->context);
		run->paced_rows = 0;
		record->writer_state = writer->finish(writer, &is_done);
		return is_done;
	}
	read_and_write(step, run);
	if (step->ends_input && writer->finish != NULL)
		record->reader_state = exhausted_state(record->reader_state != NULL ? record->reader_state :
																			  step->reader_state);
	return step->ends_input && writer->finish == NULL;
}

static void
turn_to_held_items(ChunkStep *step, const StepRun *run)
{
	MemoryContext caller = MemoryContextSwitchTo(step->context);

	step->reader = held_reader_create(run->record.run_id, run->job_run->execution->id);
	step->is_reading_held = true;
	step->isolation = (IsolationMemory){0};
	MemoryContextSwitchTo(caller);
}

static bool
end_chunk(StepBody *body, StepRun *run, const ErrorData *error)
{
	ChunkStep *step = (ChunkStep *) body;
	bool failed_deferred = step->is_firing_deferred;
	bool failed_stream = chunk_stream_end(step, run, error);

	step->is_firing_deferred = false;
	if (!step->is_finishing)
		step->reader->end_chunk(step->reader, error == NULL);
	step->is_finishing |= error == NULL && step->ends_input;
	if (error == NULL)
		chunk_step_take_states(step, run->record.reader_state, run->record.writer_state);
	chunk_share_end(step, run, error);
	if (error == NULL && step->has_read_all)
		turn_to_held_items(step, run);

	if (step->pipeline.writer->is_over_budget)
		chunk_size_exceeded_budget(&step->size);
	step->pipeline.writer->is_over_budget = false;
	if (failed_stream || (error != NULL && error->sqlerrcode == ERRCODE_BATCH_REDO_CHUNK))
		return true;

	/* A deferred constraint has failed the whole chunk: from now on, look for the item. */
	if (!failed_deferred || step->pipeline.forces_deferred ||
		!policy_blames_item(&run->policy, error))
		return false;
	step->pipeline.forces_deferred = true;
	return true;
}

StepBody *
chunk_step_assemble(Jsonb *definition, Reader *reader, Writer *writer, const Bindings *bindings)
{
	ChunkStep *step = palloc0(sizeof(ChunkStep));
	char *processor = json_get_text(definition, "processor");

	step->base = (StepBody){check_chunk_step,
							open_chunk_step,
							run_chunk,
							end_chunk,
							divide_chunk_step,
							.begin_sharing = chunk_share_offer,
							.end_sharing = chunk_share_withdraw};
	step->context = CurrentMemoryContext;
	step->reader = reader;
	step->checks = checks_create(json_get_texts(definition, "checks"), bindings);
	step->pipeline.processor = processor != NULL ? processor_create(processor, bindings) : NULL;
	step->pipeline.writer = writer;
	step->across_items = json_get_bool(definition, "across_items", false);
	step->is_shared = step_workers(definition) > 1 && !partitioned_is(definition);
	step->size = chunk_size_begin(definition, &(FaultPolicy){0}, 0);
	return &step->base;
}

StepBody *
chunk_step_create(Jsonb *definition, const Bindings *bindings)
{
	Reader *reader = reader_create(json_require_object(definition, "reader"), bindings);
	Writer *writer = writer_create(json_require_object(definition, "writer"), bindings);

	if (writer->finish != NULL && reader->consumes)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot write the rows of a queue to a file"),
				errdetail("Until it is complete, a hidden file would be their only copy."),
				errhint("Move them to a table in one step, and write that to the file in the next."));
	return chunk_step_assemble(definition, reader, writer, bindings);
}
