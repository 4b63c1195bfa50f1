/*
 * table_use.h
 *	  Which tables a statement is seen to read and write.
 *
 * Views and rules are seen through; functions and triggers are not.
 */
#ifndef BATCH_TABLE_USE_H
#define BATCH_TABLE_USE_H

#include "exec/statement.h"

typedef enum TableAction
{
	TABLE_READ = 1 << 0,
	TABLE_INSERT = 1 << 1,
	TABLE_UPDATE = 1 << 2,
	TABLE_DELETE = 1 << 3,
	TABLE_SEARCH = 1 << 4, /* it finds the rows to change by a condition */
	TABLE_RETEST = 1 << 5, /* on a column that it assigns */
} TableAction;

#define TABLE_WRITE (TABLE_INSERT | TABLE_UPDATE | TABLE_DELETE)

/* One mention of a table.  A statement's target does not count as read. */
typedef struct TableUse
{
	Oid table;
	int actions;
	List *assigned; /* the names of the columns that it updates */
} TableUse;

/* These return or take lists of TableUse.  They need a snapshot. */
extern List *table_use_of_statements(List *statements);
extern List *table_use_of_query(Query *rewritten);
extern TableUse table_use_sum(List *uses, Oid table);

extern bool table_use_overlap(Oid a, Oid b);

#endif
