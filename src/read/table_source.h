/*
 * table_source.h
 *	  A table as a source of rows, and table_reader.
 */
#ifndef BATCH_TABLE_SOURCE_H
#define BATCH_TABLE_SOURCE_H

#include "read/row_source.h"

extern const char *const table_reader_options[];

extern Reader *table_reader_create(Jsonb *given, const Bindings *bindings);

extern Statement *table_source_parse_option(Clause clause, const char *text, const char *option,
											const char *table, const Bindings *bindings);
extern RowSource *table_source_describe(TableRef *table, List *key, List *group_by, List *uses,
										const Bindings *bindings);

#endif
