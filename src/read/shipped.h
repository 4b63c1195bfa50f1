/*
 * shipped.h
 *	  A chunk on its way from a manager to a node, and the reader that gives it there.
 */
#ifndef BATCH_SHIPPED_H
#define BATCH_SHIPPED_H

#include "read/reader.h"

extern const char *const shipped_reader_options[];

extern char *shipped_encode(const Chunk *chunk, int count);
extern Reader *shipped_reader_create(Jsonb *options, const Bindings *bindings);

#endif
