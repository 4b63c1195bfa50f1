/*
 * table_writer.h
 *	  The writer that inserts into a table.
 */
#ifndef BATCH_TABLE_WRITER_H
#define BATCH_TABLE_WRITER_H

#include "write/writer.h"

extern const char *const table_writer_options[];

extern Writer *table_writer_create(Jsonb *options, const Bindings *bindings);

#endif
