/*
 * file_open.c
 *	  Opens a file, and decides where to start in it, if at all.
 *
 * This is where the rules of a restart and of only_new meet: both go on with a
 * file only if the records that were written from it are still the same.
 * file_cursor.c takes over from here.
 */
#include "postgres.h"

#include <time.h>

#include "miscadmin.h"

#include "read/file_cursor.h"
#include "read/framing.h"
#include "read/hash.h"
#include "read/inference.h"
#include "value/json.h"

/* A replay gets a file's header, if it is no longer than the first, and so much of its records. */
#define MAX_HEADER_BYTES (112 * 1024)
#define HEAD_RECORD_BYTES (16 * 1024)

/* Counts the records that a comparison reads, to know where it leaves the input. */
typedef struct Comparison
{
	const FileSetup *setup;
	int64 count;
} Comparison;

/* Nobody can set a file's ctime. */
static uint64
file_stamp(const struct stat *status)
{
	int64 facts[] = {status->st_size, status->st_mtime, status->st_ctime, status->st_ctim.tv_nsec,
					 (int64) status->st_ino};

	return S_ISREG(status->st_mode) ? hash_more(0, facts, sizeof(facts)) : 0;
}

/*
 * Spares reading a finished file again.  A change within the same tick of the file
 * system's clock would not move the stamp, so that of a fresh file is kept inverted.
 */
static uint64
file_signature(const struct stat *status)
{
	return status->st_ctime < time(NULL) - 1 ? file_stamp(status) : ~file_stamp(status);
}

/* Other options can make other records of a finished file, but not a new file of it. */
static bool
only_options_differ(const FileCursor *cursor, const FileRecord *record)
{
	uint64 stamp = file_stamp(&cursor->setup->input->status);

	return record->finished && cursor->loss == NULL &&
		   record->options_hash != cursor->setup->options_hash && stamp != 0 &&
		   (record->signature == stamp || record->signature == ~stamp);
}

/* Returns false at the end of the file. */
static bool
next_hash(void *argument, uint64 *hash)
{
	Comparison *comparison = argument;
	Format *format = comparison->setup->format;
	Input *input = comparison->setup->input;
	FrameResult result;
	Record record;

	do
	{
		input_release(input);
		result = format->frame(format, input, &record);
	} while (result == FRAME_BLANK);
	if (result == FRAME_END)
		return false;
	*hash = hash_record_text(input->data + record.offset, record.length);
	comparison->count++;
	return true;
}

static void
refuse(const FileSetup *setup, const char *path, const char *detail, const char *hint)
{
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot continue reading file \"%s\"", path),
			errdetail_internal("%s", detail),
			errhint("%s %s.", hint, files_forget_call(&setup->step.owner, path)));
}

static void
refuse_changed(const FileSetup *setup, AlignResult result, bool header_changed)
{
	const char *detail = "Records that were already written have changed.";

	if (header_changed)
		detail = "Its header has changed since records were written from it.";
	else if (result == ALIGN_END_CHANGED && setup->format->last_may_grow)
		detail = "Its last record has changed, or got more lines, since it was written.";
	else if (result == ALIGN_END_CHANGED)
		detail = "Its last record had no line end when it was written, and has changed since.";
	refuse(
		setup, setup->input->path, detail,
		"Restore the file.  Or, to have it read from its start, delete the rows that came from it and");
}

/* If it had skipped records, its user probably meant to correct them. */
static void
report_new_content(const char *path, const FileRecord *record)
{
	bool had_skips = record->records > record->written;

	ereport(had_skips ? WARNING : NOTICE,
			errmsg("file \"%s\" has other content than when it was loaded, and counts as new", path),
			had_skips ? errdetail("Not only its skipped records have changed, so all of it is loaded again.") : 0);
}

/*
 * Moves the cursor past what was read before, or leaves it at the start of a new file.
 * Returns false if the file is to be left as it was loaded.
 */
static bool
compare_with_record(FileCursor *cursor, const FileRecord *record)
{
	const FileSetup *setup = cursor->setup;
	Input *input = setup->input;
	FileProgress progress = {*record};
	Comparison comparison = {setup};
	bool header_changed = record->written > 0 && cursor->layout != NULL &&
						  record->layout_hash != cursor->layout->hash;
	AlignResult result = ALIGN_CHANGED;

	if (cursor->layout == NULL && record->records == 0)
		result = ALIGN_OK;
	else if (cursor->layout != NULL && !header_changed)
		result = file_progress_align(&progress, setup->options_hash, next_hash, &comparison);

	if (result == ALIGN_OK)
	{
		cursor->committed.progress = progress;
		cursor->was_finished = record->finished;
		if (file_progress_next(&progress, 0) == comparison.count)
			cursor->committed = (FilePlace){input_mark(input, input->position, input->line),
											comparison.count, progress};
	}
	else if (only_options_differ(cursor, record))
		return false;
	else if (result == ALIGN_CHANGED && record->finished &&
			 (record->run_id != setup->step.owner.run_id || setup->move_to != NULL))
		report_new_content(input->path, record);
	else
		refuse_changed(setup, result, header_changed);
	return true;
}

static bool
has_more_records(FileCursor *cursor)
{
	Comparison comparison = {cursor->setup};
	FileProgress progress = cursor->committed.progress;
	int64 wanted = file_progress_next(&progress, cursor->committed.number);
	uint64 hash;

	if (cursor->layout == NULL)
		return false;
	input_seek(cursor->setup->input, cursor->committed.mark);
	while (cursor->committed.number + comparison.count <= wanted)
	{
		if (!next_hash(&comparison, &hash))
			return false;
	}
	return true;
}

static void
header_context(void *path)
{
	errcontext("header of file \"%s\"", (char *) path);
}

static void
begin_file(FileCursor *cursor)
{
	const FileSetup *setup = cursor->setup;
	Input *input = setup->input;
	ErrorContextCallback context = {error_context_stack, header_context,
									unconstify(char *, input->path)};
	int64 start;
	int64 header_size;

	input_start(input, setup->skip_lines);
	start = input_mark(input, input->position, 0).offset;
	(void) framing_has(input, MAX_HEADER_BYTES + HEAD_RECORD_BYTES);
	initStringInfo(&cursor->head);
	appendBinaryStringInfo(&cursor->head, framing_text(input),
						   (int) Min(framing_size(input), MAX_HEADER_BYTES + HEAD_RECORD_BYTES));

	error_context_stack = &context;
	cursor->layout = framing_begin(setup->format, input, &setup->wanted);
	error_context_stack = context.previous;
	if (cursor->layout != NULL)
	{
		cursor->fields = palloc(sizeof(Field) * cursor->layout->field_count);
		value_options_check(setup->wanted.values, setup->wanted.columns != NIL ?
													  setup->wanted.columns :
													  cursor->layout->columns);
		cursor->layout->inferred = inference_run(setup->format, input, cursor->layout,
												 setup->wanted.values);
	}
	cursor->committed.mark = input_mark(input, input->position, input->line);
	header_size = cursor->committed.mark.offset - start;
	cursor->head.len = header_size > MAX_HEADER_BYTES ?
						   0 :
						   Min(cursor->head.len, (int) header_size + HEAD_RECORD_BYTES);
}

static void
report_start(const FileCursor *cursor, bool is_adopted)
{
	const char *path = cursor->setup->input->path;
	int64 records = cursor->committed.progress.record.records;

	if (cursor->layout != NULL && cursor->layout->ignored != NULL)
		ereport(WARNING,
				errmsg("ignoring columns of file \"%s\" that the table does not have: %s", path,
					   cursor->layout->ignored));
	if (cursor->layout != NULL && cursor->layout->title_lines > 0 && records == 0)
		ereport(NOTICE,
				errmsg_plural("passing over %d line above the header of file \"%s\"",
							  "passing over %d lines above the header of file \"%s\"",
							  cursor->layout->title_lines, cursor->layout->title_lines, path));
	if (cursor->layout != NULL)
		inference_report(cursor->layout->inferred, cursor->setup->wanted.values, path);
	if (is_adopted && records > 0)
		ereport(NOTICE,
				errmsg_plural("continuing file \"%s\", of which %lld record was read before",
							  "continuing file \"%s\", of which %lld records were read before",
							  records, path, (long long) records));
}

/* Returns NULL, or why the rows that another run wrote from the file are gone. */
static const char *
find_loss(const FileSetup *setup, const FileRecord *record, const FileRun *run)
{
	if (run->lost_unlogged)
		return "A crash has emptied an unlogged table that its unfinished run wrote to.";
	if (record->written > 0 && run->writer_state != NULL)
		return setup->step.rows_lost(setup->step.writer, run->writer_state);
	return NULL;
}

/* Opens a file that another worker has begun to read. */
void
file_cursor_join(FileCursor *cursor, const FileSetup *setup, const char *path)
{
	*cursor = (FileCursor){.setup = setup};
	input_open(setup->input, path);
	begin_file(cursor);
}

/* The current memory context must last until the file is closed. */
FileVerdict
file_cursor_open(FileCursor *cursor, const FileSetup *setup, const char *path, bool only_unknown)
{
	FileRecord record = files_find(&setup->step.owner, path, setup->only_new);
	bool is_own = record.run_id == setup->step.owner.run_id;
	FileVerdict loaded = is_own ? FILE_LOADED_BY_THIS_RUN : FILE_LOADED;
	FileRun run = record.id != 0 && !is_own ? files_run(&record) : (FileRun){0};
	FileRecord *current = &cursor->committed.progress.record;
	uint64 stamp;
	uint64 signature;

	if (only_unknown && record.id != 0)
		return FILE_KNOWN;
	*cursor = (FileCursor){.setup = setup, .loss = find_loss(setup, &record, &run)};
	if (run.is_running && !record.finished)
		return FILE_BEING_LOADED;
	if (!run.is_running && json_get_bool(run.writer_state, "has_nodes", false) &&
		files_has_unwritten_chunks(&record))
		refuse(setup, path,
			   "An earlier run has read chunks of it that its nodes may not have written.",
			   "Restart that run if you can.  Or undo what they have written of the file, and");

	/* What another job loaded matters to this one only while the rows are there. */
	if (record.is_of_other_job && cursor->loss != NULL && !run.lost_unlogged)
	{
		record = (FileRecord){0};
		cursor->loss = NULL;
	}

	/* A finished file's rows may have been moved on, as from a staging table. */
	if (run.lost_unlogged ||
		(cursor->loss != NULL && (!record.finished || setup->step.publishes_at_end)))
		refuse(setup, path, cursor->loss, "To have it read from its start,");

	input_open(setup->input, path);
	stamp = file_stamp(&setup->input->status);
	if (record.finished && stamp != 0 && stamp == record.signature &&
		setup->options_hash == record.options_hash)
		return loaded;

	signature = file_signature(&setup->input->status);
	begin_file(cursor);
	if (record.id != 0 && !compare_with_record(cursor, &record))
		return loaded;
	if (cursor->layout != NULL && current->written > 0)
		cursor->layout->inferred = inference_continue(current->inferred, cursor->layout->inferred);
	current->inferred = cursor->layout != NULL ? cursor->layout->inferred : NULL;
	current->signature = signature;
	current->options_hash = setup->options_hash;
	current->layout_hash = cursor->layout != NULL ? cursor->layout->hash : 0;
	if (cursor->was_finished && !cursor->committed.progress.has_corrections &&
		!has_more_records(cursor))
	{
		files_set_signature(current);
		return loaded;
	}
	report_start(cursor, !is_own);
	return FILE_TO_READ;
}
