/*
 * sql_writer.h
 *	  The writer that runs a user's statements over the items.
 */
#ifndef BATCH_SQL_WRITER_H
#define BATCH_SQL_WRITER_H

#include "write/writer.h"

extern const char *const sql_writer_options[];

extern Writer *sql_writer_create(Jsonb *options, const Bindings *bindings);

#endif
