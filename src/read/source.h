/*
 * source.h
 *	  Where an input's bytes come from.
 *
 * A source is closed by resetting the memory context that it was opened in.
 */
#ifndef BATCH_SOURCE_H
#define BATCH_SOURCE_H

#include <sys/stat.h>

#include "nodes/pg_list.h"

typedef struct Source Source;

struct Source
{
	/*
	 * Returns less than the size only at the proper end of the bytes; any other end
	 * is an error.  A peek says that these bytes, and all since the last read that
	 * was none, will be asked for again.
	 */
	int (*read)(Source *source, int64 offset, char *buffer, int size, bool is_peek);

	/* May have to read it all. */
	int64 (*size)(Source *source);

	const char *name;
	Source *packed; /* that it decompresses, and then it is a Stream; or NULL */
	int64 reached;	/* where the last read of a file or a large object ended */
	bool reads_on;	/* no later read will be before the last, peeks aside */
	uint64 version; /* tells a large object's contents apart; otherwise 0 */
	MemoryContextCallback cleanup;
};

extern Source *source_open_file(const char *path, struct stat *status);
extern Source *source_open_large_object(Oid object, const char *name);
extern Source *source_open_program(List *arguments, const char *name);

/*
 * Runs a program that has not read on to its end.  Returns the path of a temporary file
 * with its output, which lasts as long as the program's source; or NULL if there is none.
 */
extern const char *source_spool_output(Source *program);
extern Source *source_open_output(const char *path, const char *name);

/* These give the bytes that another source holds in compressed form. */
extern Source *source_open_gzip(Source *packed);
extern Source *source_open_unpacked(Source *packed, const char *member);

/* For the kinds of source */
extern void source_close_with_context(Source *source, MemoryContextCallbackFunction close);
extern void source_report_change(const Source *source);
extern void source_report_damage(const Source *source, const char *detail);

#endif
