/*
 * replay_source.h
 *	  Makes items of the copies that skipped_item has kept.
 */
#ifndef BATCH_REPLAY_SOURCE_H
#define BATCH_REPLAY_SOURCE_H

#include "catalog/replays.h"
#include "read/reader.h"

typedef struct ReplaySource ReplaySource;

/* For replay_reader.c.  All of these run in the chunk's transaction and memory. */
struct ReplaySource
{
	/* Readies it, and an empty chunk, for copies of one source and frame. */
	void (*begin)(ReplaySource *source, Chunk *chunk, const SkippedCopy *first);

	/*
	 * Adds the items of one copy, or of a group's.  Returns false, and adds none, if
	 * they must be left as they are.
	 */
	bool (*add)(ReplaySource *source, Chunk *chunk, List *copies);

	/* May be NULL.  Comes after the chunk's writes, and may have it redone. */
	void (*verify)(ReplaySource *source);

	bool has_groups;
	bool needs_own_chunks; /* for each item or group */
};

extern ReplaySource *replay_records_create(Reader *today, const ReplayedStep *replayed,
										   List *target_columns);
extern ReplaySource *replay_rows_create(Reader *today, const ReplayedStep *replayed);

#endif
