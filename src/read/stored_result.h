/*
 * stored_result.h
 *	  Reads a table or a query from a copy of its result.
 */
#ifndef BATCH_STORED_RESULT_H
#define BATCH_STORED_RESULT_H

#include "read/row_source.h"

extern bool stored_result_wrote(Jsonb *state);
extern Reader *stored_result_create(RowSource *source);

#endif
