/*
 * compress.h
 *	  Compresses blocks, each on its own, so that they can be joined into a file.
 */
#ifndef BATCH_COMPRESS_H
#define BATCH_COMPRESS_H

#include "value/print.h"

typedef struct Compression Compression;

/* Returns NULL if the path's ending names none.  Sets the path without that ending. */
extern const Compression *compress_by_ending(const char *path, char **rest);

/* The result lies in the current memory context. */
extern Span compress_block(const Compression *compression, Span block);

#endif
