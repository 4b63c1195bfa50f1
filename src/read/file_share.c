/*
 * file_share.c
 *	  Cuts files into pieces, for workers or for partitions.
 *
 * Each worker opens a file for itself, so only places pass between them.  To be sure
 * where a record ends, a cut would have to frame all before it, and one worker at a time.
 * So it guesses: it jumps ahead, to a line at which some sound records start.  The chunk
 * before it shows whether that was right, and which line it was.
 */
#include "postgres.h"

#include "read/file_state.h"
#include "read/hash.h"
#include "value/json.h"

#define GUESSED_LINES 64
#define SOUND_RECORDS 4

/* A shorter cut is framed in no time. */
#define LEAST_GUESSED_BYTES 65536

static uint64
identity_of(const Input *input)
{
	int64 facts[] = {input->status.st_size, input->status.st_mtime, (int64) input->status.st_ino,
					 (int64) input->version};

	return hash_more(0, facts, sizeof(facts));
}

static FileSpot
end_of_file(const char *path)
{
	FileSpot spot = {.is_at_end = true};

	strlcpy(spot.path, path, sizeof(spot.path));
	return spot;
}

static FileSpot
spot_within(const Input *input, InputMark mark, int64 number)
{
	FileSpot spot = {.mark = mark, .number = number, .identity = identity_of(input)};

	strlcpy(spot.path, input->path, sizeof(spot.path));
	if (input->origin.output != NULL)
		strlcpy(spot.output, input->origin.output, sizeof(spot.output));
	return spot;
}

bool
file_share_is_past_bound(const FileReader *reader, const char *path)
{
	return reader->bound != NULL && strcmp(path, reader->bound->path) > 0;
}

static bool
is_in_last_file(const FileReader *reader)
{
	return reader->bound != NULL && strcmp(reader->setup.input->path, reader->bound->path) == 0;
}

/* Before a chunk is read from the open file */
void
file_share_limit(FileReader *reader)
{
	reader->cursor.end_offset = is_in_last_file(reader) && !reader->bound->is_at_end ?
									reader->bound->mark.offset :
									0;
}

void
file_share_note_chunk(FileReader *reader, Chunk *chunk)
{
	int count = chunk->items.count;

	chunk->ends_cut |= !reader->is_open || (chunk->ends_source && is_in_last_file(reader));
	if (count > 1)
		reader->record_bytes =
			(double) (chunk->origins[count - 1].offset - chunk->origins[0].offset) / (count - 1);
}

void
file_share_note_passed(FileReader *reader, const char *path)
{
	reader->spot = end_of_file(path);
}

void
file_share_note_commit(FileReader *reader)
{
	const FilePlace *place = &reader->cursor.committed;

	if (reader->is_open && !place->progress.record.finished)
	{
		reader->spot = spot_within(reader->setup.input, place->mark, place->number);
		reader->spot.ends_in_gap = place->progress.ends_in_gap;
	}
	else if (reader->is_open)
		reader->spot = end_of_file(reader->setup.input->path);
	else if (reader->bound != NULL && strcmp(reader->spot.path, reader->bound->path) <= 0)
		reader->spot = end_of_file(reader->bound->path);
}

/* A program can be run only once, so others need its output in a file. */
static bool
give_place(Reader *base, StringInfo place)
{
	FileReader *reader = (FileReader *) base;
	const FilePlace *committed = &reader->cursor.committed;

	appendBinaryStringInfo(place, (char *) &reader->spot, sizeof(FileSpot));
	return (reader->setup.input->origin.program == NIL || reader->spot.output[0] != '\0') &&
		   (!reader->is_open || committed->number >= committed->progress.record.records);
}

/* The workers have listed the files at different times. */
static void
find_path(FileReader *reader, const char *path)
{
	int *index = &reader->next_path;

	while (*index > 0 && strcmp(list_nth(reader->paths, *index - 1), path) >= 0)
		--*index;
	while (*index < list_length(reader->paths) && strcmp(list_nth(reader->paths, *index), path) < 0)
		++*index;
	if (*index == list_length(reader->paths) || strcmp(list_nth(reader->paths, *index), path) != 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(reader->context);

		reader->paths = list_insert_nth(reader->paths, *index, pstrdup(path));
		MemoryContextSwitchTo(caller);
	}
}

/* What is stored of the file is left for take_progress() to fetch. */
static void
go_to(FileReader *reader, const FileSpot *spot)
{
	Input *input = reader->setup.input;

	if (spot->is_at_end || (reader->is_open && strcmp(input->path, spot->path) != 0))
		file_reader_close(reader);
	reader->spot = *spot;
	find_path(reader, spot->path);
	reader->next_path += spot->is_at_end;
	if (spot->is_at_end)
		return;

	if (spot->output[0] != '\0' && input->origin.output == NULL)
		input->origin.output = MemoryContextStrdup(reader->context, spot->output);
	if (!reader->is_open)
	{
		MemoryContext caller = MemoryContextSwitchTo(reader->file_context);

		file_cursor_join(&reader->cursor, &reader->setup,
						 list_nth(reader->paths, reader->next_path));
		MemoryContextSwitchTo(caller);
	}
	if (identity_of(input) != spot->identity || reader->cursor.layout == NULL)
		source_report_change(input->source);
	reader->is_open = reader->has_committed = true;
	reader->cursor.committed = (FilePlace){spot->mark, spot->number};
}

/* Returns false if its values were read in another way than the stored one. */
static bool
take_progress(FileReader *reader, const FileSpot *spot)
{
	FileProgress *progress = &reader->cursor.committed.progress;
	Layout *layout = reader->cursor.layout;
	Jsonb *stored;
	bool is_same;

	*progress = (FileProgress){files_find(&reader->setup.step.owner, spot->path, false),
							   spot->ends_in_gap};
	stored = progress->record.inferred;
	is_same = stored == NULL || layout->inferred == NULL ?
				  stored == layout->inferred :
				  compareJsonbContainers(&stored->root, &layout->inferred->root) == 0;
	if (!is_same)
		layout->inferred = json_copy(reader->file_context, stored);
	progress->record.inferred = layout->inferred;
	return is_same;
}

static void
renumber(FileReader *reader, Chunk *chunk, const FileSpot *spot)
{
	FileCursor *cursor = &reader->cursor;
	int64 lines = spot->mark.line - reader->spot.mark.line;
	int64 records = spot->number - reader->spot.number;

	for (int i = 0; i < chunk->items.count; i++)
	{
		chunk->origins[i].line += lines;
		chunk->origins[i].number += records;
	}
	cursor->saved.mark.line += lines;
	cursor->saved.number += records;
	chunk->source_records = cursor->committed.progress.record.records;
	chunk->source_written = cursor->committed.progress.record.written;
}

static bool
follow_files(Reader *base, StringInfo place, Chunk *chunk)
{
	FileReader *reader = (FileReader *) base;
	const FileSpot *spot = (FileSpot *) place->data;

	if (chunk == NULL)
	{
		go_to(reader, spot);
		if (!spot->is_at_end)
			(void) take_progress(reader, spot);

		/* Finished files are moved when they are opened again, which workers do not do. */
		else if (reader->bound == NULL && reader->setup.move_to != NULL)
			reader->next_path = 0;
		return true;
	}
	if (strcmp(spot->path, reader->spot.path) != 0 || spot->is_at_end != reader->spot.is_at_end)
		return false;
	if (spot->is_at_end)
		return true;
	if (spot->mark.offset != reader->spot.mark.offset || !take_progress(reader, spot))
		return false;
	renumber(reader, chunk, spot);
	return true;
}

/* Frames from the cursor's place.  Records that were read before do not count. */
static FileSpot
frame_cut(FileReader *reader, ChunkLimits limits)
{
	Input *input = reader->setup.input;
	Format *format = reader->setup.format;
	const FilePlace *start = &reader->cursor.committed;
	int64 number = start->number;
	int64 first = Max(number, start->progress.record.records);
	int64 first_offset = start->mark.offset;
	Record record;

	input_seek(input, start->mark);
	input_release(input);
	while (number - first < limits.records &&
		   input_mark(input, input->position, 0).offset - first_offset < (int64) limits.bytes)
	{
		FrameResult result = format->frame(format, input, &record);

		if (result == FRAME_END)
			return end_of_file(input->path);
		number += result == FRAME_RECORD;
		if (number <= first && first > start->number)
		{
			input_release(input);
			first_offset = input_mark(input, input->position, 0).offset;
		}
	}
	return spot_within(input, input_mark(input, input->position, input->line), number);
}

/* Returns how many sound records follow, up to what is enough; or -1 if the file ends first. */
static int
count_sound_records(FileReader *reader)
{
	Input *input = reader->setup.input;
	Format *format = reader->setup.format;
	Record record;
	int count = 0;

	while (count < SOUND_RECORDS)
	{
		FrameResult result = format->frame(format, input, &record);

		if (result == FRAME_END)
			return -1;
		if (result == FRAME_BLANK ||
			decoder_split(format, input, &record, reader->cursor.fields) != NULL)
			break;
		count++;
	}
	return count;
}

/* Returns false if there is no line that looks right. */
static bool
guess_cut(FileReader *reader, int64 bytes, FileSpot *spot)
{
	Input *input = reader->setup.input;
	InputMark mark = {reader->cursor.committed.mark.offset + bytes, 1};

	for (int i = 0; i < GUESSED_LINES; i++)
	{
		uint32 consumed;
		int sound;

		input_seek(input, mark);
		(void) input_line_length(input, &consumed);
		input->position += consumed;
		mark.offset += consumed;
		sound = count_sound_records(reader);
		if (sound < 0 || sound == SOUND_RECORDS)
		{
			*spot = sound < 0 ? end_of_file(input->path) : spot_within(input, mark, 0);
			return true;
		}
	}
	return false;
}

/* The column _line is converted before its chunk's turn, so it needs the truth. */
static bool
may_guess(const FileReader *reader, ChunkLimits limits)
{
	const Layout *layout = reader->cursor.layout;
	const FilePlace *start = &reader->cursor.committed;
	bool may = layout->is_by_lines && reader->setup.input->seeks_freely && !limits.is_exact &&
			   start->number >= start->progress.record.records;

	for (int i = 0; i < list_length(layout->columns); i++)
		may &= layout->fields[i] != FIELD_LINE;
	return may;
}

static FileSpot
find_bound(FileReader *reader, ChunkLimits limits)
{
	double bytes = Min(reader->record_bytes * limits.records, (double) limits.bytes);
	FileSpot spot;

	if (reader->cursor.layout == NULL)
		return end_of_file(reader->setup.input->path);
	if (bytes >= LEAST_GUESSED_BYTES && may_guess(reader, limits) &&
		guess_cut(reader, (int64) bytes, &spot))
		return spot;
	return frame_cut(reader, limits);
}

static bool
cut_files(Reader *base, StringInfo from, ChunkLimits limits, StringInfo to)
{
	FileReader *reader = (FileReader *) base;
	FileSpot bound;

	if (reader->bound != NULL)
		pfree(reader->bound);
	reader->bound = NULL;
	if (from == NULL)
		return false;
	go_to(reader, (FileSpot *) from->data);
	if (reader->next_path == list_length(reader->paths))
		return false;

	/* Files that are left out make an empty chunk, so that they are reported only once. */
	bound = reader->is_open || file_reader_open_next(reader) ? find_bound(reader, limits) :
															   end_of_file(llast(reader->paths));
	reader->bound = memcpy(MemoryContextAlloc(reader->context, sizeof(bound)), &bound,
						   sizeof(bound));
	appendBinaryStringInfo(to, (char *) &bound, sizeof(bound));
	return true;
}

/* A slice is some whole files, in order. */
static List *
divide_files(Reader *base, int count)
{
	List *paths = ((FileReader *) base)->paths;
	int64 files = list_length(paths);
	List *slices = NIL;

	count = (int) Min(count, files);
	for (int i = 0; i < count; i++)
	{
		JsonbParseState *slice = json_begin();

		json_add_text(slice, "first", list_nth(paths, (int) (files * i / count)));
		json_add_text(slice, "last", list_nth(paths, (int) (files * (i + 1) / count) - 1));
		slices = lappend(slices, json_end(slice));
	}
	return slices;
}

List *
file_share_slice(List *paths, Jsonb *slice)
{
	char *first = json_require_text(slice, "first");
	char *last = json_require_text(slice, "last");
	List *within = NIL;
	ListCell *cell;

	foreach(cell, paths)
	{
		if (strcmp(lfirst(cell), first) >= 0 && strcmp(lfirst(cell), last) <= 0)
			within = lappend(within, lfirst(cell));
	}
	return within;
}

void
file_share_enable(Reader *reader)
{
	reader->place = give_place;
	reader->cut = cut_files;
	reader->follow = follow_files;
	reader->divide = divide_files;
}
