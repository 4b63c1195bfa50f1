/*
 * key_range.h
 *	  Runs a statement over a range of a key.
 */
#ifndef BATCH_KEY_RANGE_H
#define BATCH_KEY_RANGE_H

#include "exec/key.h"
#include "exec/statement.h"

/* An end that is not given is open. */
typedef struct KeyRange
{
	KeyValue lower;
	KeyValue upper; /* included */
	bool includes_lower;
} KeyRange;

/*
 * A statement in which $0 stands for the range's condition, and $1 for the rows
 * that are still wanted.
 */
typedef struct RangeStatement RangeStatement;

#define ALL_ROWS PG_INT64_MAX

/* The alias is that of the FROM item that has the key's columns. */
extern RangeStatement *key_range_prepare(Statement *base, Key *key, const char *alias);
extern void key_range_set_schema(RangeStatement *statement, char *schema);
extern Node *key_range_no_condition(void);
extern Statement *key_range_between(Statement *base, Key *key, const char *alias);
extern int64 key_range_run(RangeStatement *statement, KeyRange range, int64 wanted,
						   const StatementCall *call);

#endif
