/*
 * range_writer.h
 *	  The writer of a DML step: its items are keys, and it runs over their range.
 */
#ifndef BATCH_RANGE_WRITER_H
#define BATCH_RANGE_WRITER_H

#include "write/writer.h"

/* The ranged statement is the plain one with $0, on that table's key. */
extern Writer *range_writer_create(Statement *plain, Statement *ranged, RangeVar *table);

#endif
