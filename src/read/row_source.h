/*
 * row_source.h
 *	  A table or a query, as the parts of the SELECTs that read it.
 *
 * table_source.c and query_source.c describe one.  row_reader.c then has it read
 * by keyset.c or by stored_result.c.
 */
#ifndef BATCH_ROW_SOURCE_H
#define BATCH_ROW_SOURCE_H

#include "exec/table_ref.h"
#include "read/reader.h"
#include "read/row_collector.h"

typedef enum LockOption
{
	LOCK_IF_WRITTEN,
	LOCK_ALWAYS,
	LOCK_NEVER,
} LockOption;

/* A FROM item whose rows can be locked */
typedef struct Lockable
{
	char *alias;
	List *uses; /* the TableUses within it */
	bool is_locked;
} Lockable;

typedef struct RowSource
{
	const Bindings *bindings;
	const char *name;
	List *columns; /* of the items, as a list of Column */

	/* The SQL */
	const char *query;		 /* or NULL for a table, which is then */
	const char *table;		 /* perhaps with ONLY */
	const char *alias;		 /* unquoted */
	bool is_derived;		 /* a query or a view */
	const char *select_list; /* NULL for all */
	const char *filter;		 /* or NULL */
	const char *key_filter;	 /* what that asks of the key alone; or NULL */

	/* Lists of Column.  With groups, the key is their columns, and the order sorts within them. */
	List *key;
	List *order;
	bool has_groups;
	bool
		follows_index; /* a scan of one gives the groups sorted, and nothing else is to be planned */
	bool is_only_key;  /* the items are the keys, so they must be read by keyset */
	bool may_count_keys; /* also some that no row has */
	bool has_keyset;	 /* false if the key is none, or only tells groups apart */

	/* The table that it is, or that its key is taken from, and that key's columns there */
	TableRef *origin;
	List *origin_key;
	bool writes_are_seen; /* the step calls nothing that could write to it */

	LockOption lock;
	List *lockables;
} RowSource;

extern LockOption row_source_lock_option(Jsonb *options);
extern List *row_source_find_columns(List *columns, List *names, const char *option);
extern void row_source_require_names(List *columns);
extern void row_source_require_reach(const RowSource *source, Query *rewritten, List *uses);
extern bool row_source_is_locked(const RowSource *source);
extern bool row_source_lock_written(RowSource *source);
extern char *row_source_names(List *columns, const char *alias, const char *suffix);
extern char *row_source_select_keys(const RowSource *source, const char *filter);
extern char *row_source_select_chunk(const RowSource *source);
extern char *row_source_select_unsorted(const RowSource *source);
extern char *row_source_select_all(const RowSource *source);
extern RowCollector *row_source_collector(const RowSource *source, Key *key);

#endif
