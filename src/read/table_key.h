/*
 * table_key.h
 *	  What a table's indexes, and a condition on it, say about a key.
 */
#ifndef BATCH_TABLE_KEY_H
#define BATCH_TABLE_KEY_H

#include "nodes/parsenodes.h"

#include "compat.h"
#include "exec/bindings.h"

/* Sorting a smaller table for each of its few chunks does no harm. */
#define MAX_UNINDEXED_BYTES (32 * 1024 * 1024)

/* A key is a list of Column. */
extern List *table_key_make_unique(Oid table, List *columns, List *key, List *assigned);
extern Oid table_key_origin(Oid *tables, AttrNumber *numbers, int count, List **key);
extern bool table_key_is_indexed(Oid table, List *key);
extern bool table_key_leads_index(Oid table, List *key);
extern bool table_key_may_be_read(Oid table, List *key);
pg_noreturn extern void table_key_report_no_index(const char *table, List *key);
extern char *table_key_filter(Query *query, int table_index, List *key, const char *alias,
							  const Bindings *bindings);

#endif
