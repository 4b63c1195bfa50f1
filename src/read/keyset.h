/*
 * keyset.h
 *	  Reads a table or a query in the order of its key.
 */
#ifndef BATCH_KEYSET_H
#define BATCH_KEYSET_H

#include "read/row_source.h"

extern void keyset_require_lockable(const RowSource *source);
extern Reader *keyset_create(RowSource *source);

#endif
