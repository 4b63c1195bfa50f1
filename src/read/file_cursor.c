/*
 * file_cursor.c
 *	  Keeps the place in an open file from chunk to chunk.
 *
 * Each read starts at the committed place, whose bytes are usually still in the
 * buffer.  So a chunk that rolled back, or was cut short, is simply read again.
 */
#include "postgres.h"

#include "read/file_fill.h"

static FilePlace *
start_of_part(FileCursor *cursor)
{
	return cursor->has_passed ? &cursor->passed : &cursor->committed;
}

/* The current memory context must be the chunk's. */
void
file_cursor_read(FileCursor *cursor, Decoder *decoder, Chunk *chunk, ChunkLimits limits)
{
	Input *input = cursor->setup->input;
	FilePlace *start = start_of_part(cursor);

	chunk->source = input->path;
	chunk->source_records = start->progress.record.records;
	chunk->source_written = start->progress.record.written;
	chunk->withdrawn_skips = file_progress_withdraw_skips(&start->progress, &cursor->setup->step,
														  input->path);

	input_seek(input, start->mark);
	input_release(input);
	cursor->saved.number = start->number;
	if (cursor->layout != NULL)
	{
		chunk_set_shape(chunk, decoder_desc(decoder));
		chunk->head = &cursor->head;
		chunk->inferred = cursor->layout->inferred;
		cursor->saved.number = file_fill(cursor, start, decoder, chunk, limits);
		if (chunk->fault_count > 0)
			input_rule_out_damage(input);
	}
	else
		chunk->ends_source = true;
	chunk->raw = input->data;
	chunk->raw_encoding = input->encoding;
	cursor->saved.mark = input_mark(input, input->position, input->line);
}

/* Does the last of these records end the file, so that more may yet be appended to it? */
static bool
ends_open(const FileCursor *cursor, const Chunk *chunk, int count)
{
	const Input *input = cursor->setup->input;

	return count > 0 && input->at_end &&
		   (chunk->origins[count - 1].offset + chunk->origins[count - 1].length == input->end ||
			(cursor->setup->format->last_may_grow && count == chunk->items.count &&
			 input->position == input->end));
}

/* A program's output cannot be read again once it has left the buffer. */
bool
file_cursor_can_pass(const FileCursor *cursor)
{
	return cursor->setup->input->program == NULL &&
		   file_progress_is_plain(&cursor->committed.progress, cursor->committed.number);
}

void
file_cursor_pass(FileCursor *cursor, const Chunk *chunk)
{
	cursor->saved.progress = start_of_part(cursor)->progress;
	file_progress_pass(&cursor->saved.progress, chunk,
					   ends_open(cursor, chunk, chunk->items.count));
	cursor->passed = cursor->saved;
	cursor->has_passed = true;
}

void
file_cursor_save(FileCursor *cursor, const Chunk *chunk, int count)
{
	Input *input = cursor->setup->input;
	FilePlace *saved = &cursor->saved;

	if (count < chunk->items.count)
	{
		saved->mark = input_mark(input, chunk->origins[count].offset, chunk->origins[count].line);
		saved->number = chunk->origins[count].number;
	}
	saved->progress = start_of_part(cursor)->progress;
	saved->progress.record.finished = chunk->ends_source && count == chunk->items.count;
	file_progress_save(&saved->progress, &cursor->setup->step, chunk, count,
					   ends_open(cursor, chunk, count));
}
