/*
 * items_function.h
 *	  The relation "items" as a function, for plans that Citus runs.
 */
#ifndef BATCH_ITEMS_FUNCTION_H
#define BATCH_ITEMS_FUNCTION_H

#include "nodes/parsenodes.h"

#include "exec/chunk.h"

/* The parameter number that stands for the function's call in a raw tree */
#define ITEMS_FUNCTION_NUMBER (-1)

extern bool items_function_is_needed(List *queries);
extern RawStmt *items_function_add(const RawStmt *raw, TupleDesc desc, bool is_only_source);
extern Node *items_function_call(void);
extern int64 items_function_calls(void);
extern const ItemRange *items_function_offer(const ItemRange *range);

#endif
