/*
 * table_index.h
 *	  The indexes that hold all of a table's rows in order.
 */
#ifndef BATCH_TABLE_INDEX_H
#define BATCH_TABLE_INDEX_H

#include "nodes/pg_list.h"

typedef struct TableIndex
{
	List *columns; /* their names, up to the first expression */
	bool is_primary;
	bool is_unique;
	bool is_not_null;
	bool has_usual_order; /* in its first column, unlike with text_pattern_ops or COLLATE */
	int ascending;		  /* so many of its first columns have that, and ORDER BY's directions */
} TableIndex;

extern List *table_index_list(Oid table);

#endif
