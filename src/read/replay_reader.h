/*
 * replay_reader.h
 *	  Gives a step the items that an earlier execution of it has skipped.
 */
#ifndef BATCH_REPLAY_READER_H
#define BATCH_REPLAY_READER_H

#include "catalog/replays.h"
#include "read/reader.h"

/* Today's reader has been given heed(), but is never opened. */
extern Reader *replay_reader_create(Reader *today, const ReplayedStep *replayed, int64 run_id,
									List *target_columns);

#endif
