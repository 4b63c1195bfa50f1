/*
 * file_fill.c
 *	  Fills a chunk with a file's records, in runs where it can, and otherwise singly.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "exec/subxact.h"
#include "read/file_fill.h"

/* With a fixed chunk_size, a chunk still ends after passing over this much. */
#define MAX_PASSED_BYTES ((Size) 4 * 1024 * 1024)

/* Records that have been converted ahead, into the rows that they will take */
typedef struct Lookahead
{
	RecordRun run;
	bool declined[RUN_RECORDS];
} Lookahead;

typedef struct Filler
{
	FileCursor *cursor;
	FilePlace *start;
	Decoder *decoder;
	Chunk *chunk;
	ChunkLimits limits;
	FileProgress progress;
	int64 number; /* of the next record in the file */
	int64 wanted; /* and of the next that is to be read */
	Size passed_bytes;
	int64 end_offset;
	Record record;
	bool is_undecoded; /* the record awaits a subtransaction */
	bool may_raise;

	Lookahead *ahead;
	int next_in_run;
} Filler;

static void
add_record(Filler *filler, Fault *fault)
{
	Chunk *chunk = filler->chunk;
	int index = chunk->items.count++;

	chunk->origins[index] = (Origin){filler->number - 1, filler->record.line, filler->record.offset,
									 filler->record.length};
	chunk->faults[index] = fault;
	chunk->fault_count += fault != NULL;
	filler->is_undecoded = false;
}

static bool
is_full(const Filler *filler, const Input *input)
{
	const Chunk *chunk = filler->chunk;

	return chunk->items.count > 0 &&
		   (chunk->items.count >= filler->limits.records ||
			chunk->fault_count >= CHUNK_MAX_FAULTS || filler->passed_bytes >= MAX_PASSED_BYTES ||
			input->position - chunk->origins[0].offset + items_size(&chunk->items) +
					chunk->items.count * sizeof(Origin) >=
				filler->limits.bytes);
}

/* Only the worker that opened the file knows which of its earlier records are to be read. */
static inline bool
is_at_end_of_cut(Filler *filler, const Input *input)
{
	if (likely(input_mark(input, input->position, 0).offset < filler->end_offset) ||
		filler->number < filler->progress.record.records)
		return false;
	return filler->chunk->ends_cut = true;
}

/* Until the chunk has a record, there is no need ever to come back here. */
static void
pass_over(Filler *filler, Input *input)
{
	FilePlace *start = filler->start;

	if (filler->chunk->items.count > 0)
	{
		filler->passed_bytes += filler->record.length + 1;
		return;
	}
	start->mark = input_mark(input, input->position, input->line);
	start->number = filler->number;
	input_release(input);
}

/* Spreadsheets leave such rows behind, but COPY writes a row of nulls in the same way. */
static pg_noinline void
report_empty_row(FileCursor *cursor)
{
	if (!cursor->has_reported_empty_row)
		ereport(NOTICE,
				errmsg("passing over empty rows of file \"%s\"", cursor->setup->input->path),
				errhint("If they stand for rows of only nulls, the reader needs the option \"keep_empty_rows\"."));
	cursor->has_reported_empty_row = true;
}

/* Frames the next record that is to be read.  Returns false if the chunk ends first. */
static inline bool
frame_next(Filler *filler, Format *format, Input *input)
{
	while (!is_at_end_of_cut(filler, input) && !is_full(filler, input))
	{
		FrameResult result = format->frame(format, input, &filler->record);

		if (unlikely(result == FRAME_END))
		{
			/* A long end has a chunk to itself, as it displaces the records in the buffer. */
			filler->chunk->ends_source = !format->has_long_end || filler->chunk->items.count == 0;
			if (format->has_long_end && filler->chunk->ends_source)
				format->pass_end(format, input);
			break;
		}
		if (likely(result == FRAME_RECORD) && filler->number++ == filler->wanted)
		{
			filler->wanted = filler->number >= filler->progress.record.records ?
								 filler->number :
								 file_progress_next(&filler->progress, filler->number);
			return true;
		}
		if (result == FRAME_BLANK && filler->record.may_be_nulls)
			report_empty_row(filler->cursor);
		pass_over(filler, input);
	}
	return false;
}

/* Returns false, having added the record with its fault, if it is malformed. */
static inline bool
split_record(Filler *filler, Format *format, Input *input)
{
	MemoryContext caller = MemoryContextSwitchTo(filler->chunk->context);
	ErrorData *error = decoder_split(format, input, &filler->record, filler->cursor->fields);

	if (unlikely(filler->chunk->items.count == filler->chunk->items.capacity))
		chunk_grow(filler->chunk);
	if (unlikely(error != NULL))
		add_record(filler, fault_create(PHASE_READ, error));
	MemoryContextSwitchTo(caller);
	return error == NULL;
}

/* Returns false if the next record is to be taken singly. */
static bool
begin_run(Filler *filler, Format *format, const Input *input)
{
	Lookahead *ahead = filler->ahead;
	Items *items = &filler->chunk->items;
	int64 size = filler->end_offset - input_mark(input, input->position, 0).offset;
	int converted = 0;

	filler->next_in_run = ahead->run.count = 0;
	if (filler->number < filler->progress.record.records || is_full(filler, input) ||
		!decoder_find_run(format, input, size, filler->limits.records - items->count, &ahead->run))
		return false;
	CHECK_FOR_INTERRUPTS();
	while (items->capacity < items->count + ahead->run.count)
		chunk_grow(filler->chunk);
	decoder_convert_run(filler->decoder, input->data + input->position, &ahead->run, items,
						ahead->declined);
	for (int i = 0; i < ahead->run.count; i++)
		converted += !ahead->declined[i];
	run_weigh(&ahead->run, converted);
	return true;
}

/* Adds the records of runs, up to one that is to be taken singly. */
static void
add_runs(Filler *filler, Format *format, Input *input)
{
	const RecordRun *run = &filler->ahead->run;
	Chunk *chunk = filler->chunk;

	while (filler->next_in_run < run->count || begin_run(filler, format, input))
	{
		int first = filler->next_in_run;
		const bool *declined = memchr(filler->ahead->declined + first, true, run->count - first);
		int count = declined != NULL ? (int) (declined - filler->ahead->declined) - first :
									   run->count - first;
		uint32 offset = input->position - run_start(run, first);
		Origin *origins = chunk->origins + chunk->items.count;

		for (int i = 0; i < count; i++)
			origins[i] = (Origin){filler->number + i, input->line + i,
								  offset + run_start(run, first + i), run_length(run, first + i)};
		memset(chunk->faults + chunk->items.count, 0, count * sizeof(Fault *));
		chunk->items.count += count;
		filler->wanted = filler->number += count;
		input->position = offset + run_start(run, first + count);
		input->line += count;
		filler->next_in_run += count + (declined != NULL);
		if (declined != NULL)
			break;
	}
}

static inline bool
find_next_single(Filler *filler, Format *format, Input *input)
{
	if (format->find_run != NULL)
		add_runs(filler, format, input);
	return frame_next(filler, format, input);
}

/* Stops when the chunk is complete, or at a record that needs a subtransaction. */
static void
fill(Filler *filler)
{
	Format *format = filler->cursor->setup->format;
	Input *input = filler->cursor->setup->input;

	while (filler->is_undecoded || find_next_single(filler, format, input))
	{
		CHECK_FOR_INTERRUPTS();
		if (!filler->is_undecoded && !split_record(filler, format, input))
			continue;
		filler->is_undecoded = true;
		if (!decoder_run(filler->decoder, input, &filler->record, filler->cursor->fields,
						 &filler->chunk->items, filler->may_raise))
			return;
		add_record(filler, NULL);
	}
}

/* A domain's constraints may run queries. */
static void
fill_in_subtransaction(void *filler)
{
	PushActiveSnapshot(GetTransactionSnapshot());
	fill(filler);
	PopActiveSnapshot();
}

static void
fill_past_errors(Filler *filler)
{
	for (fill(filler); filler->is_undecoded; fill(filler))
	{
		ErrorData *error;

		filler->may_raise = true;
		error = subxact_try(fill_in_subtransaction, filler, SUBXACT_DISCARD);
		filler->may_raise = false;
		if (error == NULL)
			break;
		if (!filler->is_undecoded)
			ReThrowError(error); /* the file's fault, not a record's */
		add_record(filler, decoder_fault(filler->decoder, filler->cursor->setup->input,
										 &filler->record, filler->cursor->fields, error));
	}
}

/*
 * Returns the number of the record after the last.  The input must be at the start, which
 * moves on past records that are not to be read.
 */
int64
file_fill(FileCursor *cursor, FilePlace *start, Decoder *decoder, Chunk *chunk, ChunkLimits limits)
{
	int64 wanted = file_progress_next(&start->progress, start->number);
	Filler filler = {cursor, start, decoder, chunk, limits, start->progress, start->number, wanted};
	Lookahead ahead;

	run_init(&ahead.run);
	filler.ahead = &ahead;
	filler.end_offset = cursor->end_offset > 0 ? cursor->end_offset : PG_INT64_MAX;
	fill_past_errors(&filler);
	return filler.number;
}
