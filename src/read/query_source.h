/*
 * query_source.h
 *	  query_reader: a SELECT as a source of rows.
 */
#ifndef BATCH_QUERY_SOURCE_H
#define BATCH_QUERY_SOURCE_H

#include "read/reader.h"

extern const char *const query_reader_options[];

extern Reader *query_reader_create(Jsonb *given, const Bindings *bindings);

#endif
