/*
 * queue_reader.h
 *	  The reader that takes rows out of a table.
 */
#ifndef BATCH_QUEUE_READER_H
#define BATCH_QUEUE_READER_H

#include "read/reader.h"

extern const char *const queue_reader_options[];

extern Reader *queue_reader_create(Jsonb *options, const Bindings *bindings);

#endif
