/*
 * held_reader.h
 *	  Gives items that came before their parents another try, at the step's end.
 */
#ifndef BATCH_HELD_READER_H
#define BATCH_HELD_READER_H

#include "read/reader.h"

extern void held_reader_hold(int64 run_id, const Chunk *chunk, int count);
extern bool held_reader_has_items(int64 run_id);

extern Reader *held_reader_create(int64 run_id, int64 execution_id);
extern bool held_reader_has_hope(const Reader *reader);

#endif
