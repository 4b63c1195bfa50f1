/*
 * row_reader.h
 *	  The reader of a table or a query.
 */
#ifndef BATCH_ROW_READER_H
#define BATCH_ROW_READER_H

#include "read/row_source.h"

/* Looks the source up.  The uses are those of the step's SQL, or NIL if not yet known. */
typedef RowSource *(*DescribeSource)(void *argument, List *uses);

extern Reader *row_reader_create(DescribeSource describe, void *argument, List *group_by);
extern RowSource *row_reader_source(Reader *reader);

#endif
