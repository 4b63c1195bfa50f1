/*
 * file_pass.c
 *	  Lets a streamed chunk go on past a part of a file, and into the next files.
 *
 * A commit for each of many small files would take longer than loading it.  A chunk goes
 * on only into a file that has no record yet, so that opening it changes nothing.
 */
#include "postgres.h"

#include "read/file_state.h"

/* A chunk that opens a file holds only_new's lock, which must not keep partitions in turn. */
#define SMALL_FILE_BYTES (1024 * 1024)

static bool
may_enter(FileReader *reader, int path)
{
	return path > 0 && path < list_length(reader->paths) && reader->setup.move_to == NULL &&
		   reader->bound == NULL && file_extent_of_later(reader, path) <= SMALL_FILE_BYTES;
}

/* After a part has been read, or between chunks. */
bool
file_pass_is_possible(FileReader *reader, bool ends_file)
{
	if (!reader->is_open)
		return may_enter(reader, reader->next_path);
	return ends_file ? may_enter(reader, reader->next_path + 1) :
					   file_cursor_can_pass(&reader->cursor);
}

void
file_pass(Reader *base, Chunk *chunk)
{
	FileReader *reader = (FileReader *) base;

	if (!chunk->ends_source)
	{
		file_cursor_pass(&reader->cursor, chunk);
		return;
	}
	file_cursor_save(&reader->cursor, chunk, chunk->items.count);
	reader->passed_share = file_extent_share(reader);
	reader->passed_files++;
	reader->next_path++;
	file_reader_close(reader);
}

/* After the chunk's transaction, before anything else */
void
file_pass_end(FileReader *reader, bool committed)
{
	if (reader->passed_files > 0 && committed)
		file_share_note_passed(reader, list_nth(reader->paths, reader->next_path - 1));
	else if (reader->passed_files > 0)
	{
		reader->next_path -= reader->passed_files;
		file_reader_close(reader);
	}
	reader->passed_files = 0;
	reader->passed_share = 0;
	reader->cursor.has_passed = false;
}
