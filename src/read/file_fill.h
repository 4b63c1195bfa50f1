/*
 * file_fill.h
 *	  The loop over a file's records, for file_cursor.c.
 */
#ifndef BATCH_FILE_FILL_H
#define BATCH_FILE_FILL_H

#include "read/file_cursor.h"

extern int64 file_fill(FileCursor *cursor, FilePlace *start, Decoder *decoder, Chunk *chunk,
					   ChunkLimits limits);

#endif
