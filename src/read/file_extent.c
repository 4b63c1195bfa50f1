/*
 * file_extent.c
 *	  Estimates how far a chunk takes a file reader, by bytes on disk.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "utils/memutils.h"

#include "read/file_state.h"
#include "read/source_stream.h"

/* A file that is gone counts as empty; whoever opens it will say so. */
static int64
bytes_after(FileReader *reader, int path)
{
	int count = list_length(reader->paths);

	if (reader->later_bytes == NULL)
	{
		reader->later_bytes = MemoryContextAllocZero(reader->context, sizeof(int64) * count);
		reader->later_count = count;
		for (int i = count - 1; i > 0; i--)
		{
			struct stat status;

			reader->later_bytes[i - 1] =
				reader->later_bytes[i] +
				(stat(list_nth(reader->paths, i), &status) == 0 ? status.st_size : 0);
		}
	}
	return reader->later_bytes[Min(path, reader->later_count - 1)];
}

/* The size of any but the first of the files */
int64
file_extent_of_later(FileReader *reader, int path)
{
	return bytes_after(reader, path - 1) - bytes_after(reader, path);
}

/* For a chunk of the open file that has been saved.  Nothing tells how much a program has left. */
double
file_extent_share(FileReader *reader)
{
	Input *input = reader->setup.input;
	Source *source = input->source;
	Source *stored = source->packed != NULL ? source->packed : source;
	double scale = 1;
	double begin;
	double rest;

	if (input->origin.program != NIL)
		return 0;
	if (source != stored)
		scale = (double) stored->reached / (double) Max(((Stream *) source)->position, 1);
	begin = scale * (double) reader->cursor.committed.mark.offset;
	rest = (double) (stored->size(stored) + bytes_after(reader, reader->next_path)) - begin;
	return reader->passed_share + (1 - reader->passed_share) *
									  (scale * (double) reader->cursor.saved.mark.offset - begin) /
									  Max(rest, 1);
}
