/*
 * source_stream.h
 *	  A source whose bytes come only in order.
 */
#ifndef BATCH_SOURCE_STREAM_H
#define BATCH_SOURCE_STREAM_H

#include "storage/fd.h"

#include "read/source.h"

typedef struct Stream Stream;

struct Stream
{
	Source base;

	/* Gives the next bytes: fewer than the size only at their proper end. */
	int (*pull)(Stream *stream, char *buffer, int size);

	/* Comes before the first pull, and to go back.  NULL if there is only one pass. */
	void (*restart)(Stream *stream);

	/* Private */
	int64 position;	 /* of the next byte to be pulled */
	int64 kept_from; /* the spool has the bytes from here to the position */
	File spool;
	bool has_ended;
	bool is_sound; /* the position is true */
	MemoryContextCallback cleanup;
};

extern void stream_init(Stream *stream, const char *name, int (*pull)(Stream *, char *, int),
						void (*restart)(Stream *));

#endif
