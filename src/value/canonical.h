/*
 * canonical.h
 *	  The settings under which values are stored as text, and read back.
 */
#ifndef BATCH_CANONICAL_H
#define BATCH_CANONICAL_H

#include "executor/tuptable.h"
#include "utils/jsonb.h"

/* canonical_end() takes what canonical_begin() returned.  An abort ends it too. */
extern int canonical_begin(void);
extern void canonical_end(int level);

extern Jsonb *canonical_row(TupleTableSlot *row, TupleDesc result);

extern char *canonical_text(Datum value, Oid type);
extern Datum canonical_value(char *text, Oid type, int32 typmod);

#endif
