/*
 * row_source.c
 *	  Writes the SELECTs that read a table or a query.
 *
 * The user's parts have each been parsed alone, so they stay in their places; a
 * line end after each closes any comment.  $0 and $1 are key_range.c's.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/builtins.h"

#include "exec/own_writes.h"
#include "exec/row_security.h"
#include "exec/table_use.h"
#include "read/row_source.h"
#include "value/json.h"

LockOption
row_source_lock_option(Jsonb *options)
{
	if (json_get(options, "lock") == NULL)
		return LOCK_IF_WRITTEN;
	return json_get_bool(options, "lock", false) ? LOCK_ALWAYS : LOCK_NEVER;
}

/* Returns the named ones among the columns, which must be fit for a key. */
List *
row_source_find_columns(List *columns, List *names, const char *option)
{
	List *found = NIL;
	ListCell *cell;

	foreach(cell, names)
	{
		Column *column = columns_find(columns, lfirst(cell));

		if (column == NULL)
			ereport(ERROR,
					errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("column \"%s\" named in %s does not exist", (char *) lfirst(cell), option),
					errhint("The columns are: %s.", row_source_names(columns, NULL, "")));
		found = list_append_unique_ptr(found, column);
	}
	(void) key_create(found);
	return found;
}

/* Processors and writers take the items' columns by name. */
void
row_source_require_names(List *columns)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		Column *column = lfirst(cell);

		if (columns_find(columns, column->name) != column)
			ereport(ERROR,
					errcode(ERRCODE_DUPLICATE_COLUMN),
					errmsg("the reader gives more than one column named \"%s\"", column->name),
					errhint("Give each its own name with AS."));
	}
}

/* Lists the columns, each perhaps qualified, and followed by the suffix. */
char *
row_source_names(List *columns, const char *alias, const char *suffix)
{
	StringInfo names = makeStringInfo();
	ListCell *cell;

	foreach(cell, columns)
		appendStringInfo(names, "%s%s%s", names->len > 0 ? ", " : "",
						 quote_qualified_identifier(alias, ((Column *) lfirst(cell))->name),
						 suffix);
	return names->data;
}

static void
find_reach(Query *query, List **reached, List **in_with)
{
	ListCell *cell;

	foreach(cell, query->cteList)
		*in_with = list_concat(*in_with,
							   table_use_of_query(
								   castNode(Query, lfirst_node(CommonTableExpr, cell)->ctequery)));
	foreach(cell, query->rtable)
	{
		RangeTblEntry *entry = lfirst_node(RangeTblEntry, cell);

		if (entry->rtekind == RTE_SUBQUERY)
			find_reach(entry->subquery, reached, in_with);
		else if (entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_VIEW)
			*reached = lappend_oid(*reached, entry->relid);
	}
}

/* A locking clause passes over WITH queries in silence.  The uses are the rest of the step's. */
void
row_source_require_reach(const RowSource *source, Query *rewritten, List *uses)
{
	List *reached = NIL;
	List *in_with = NIL;
	ListCell *cell;

	if (source->has_keyset && source->lock != LOCK_NEVER)
		find_reach(rewritten, &reached, &in_with);
	foreach(cell, in_with)
	{
		Oid table = ((TableUse *) lfirst(cell))->table;

		if (!list_member_oid(reached, table) &&
			((table_use_sum(uses, table).actions & (TABLE_UPDATE | TABLE_DELETE)) ||
			 (source->lock == LOCK_ALWAYS && reached == NIL)))
			ereport(ERROR,
					errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot lock the reader's rows"),
					errdetail("Table %s is read in a WITH query.", table_ref_qualified_name(table)),
					errhint("Read it in FROM or, if nothing else changes its rows, pass lock => false."));
	}
}

/* It does not stop foreign keys from being checked, as FOR UPDATE would. */
static char *
locking_clause(const RowSource *source)
{
	StringInfo clause = makeStringInfo();
	ListCell *cell;

	foreach(cell, source->lockables)
	{
		Lockable *lockable = lfirst(cell);

		if (lockable->is_locked)
			appendStringInfo(clause, "%s %s", clause->len > 0 ? "," : " FOR NO KEY UPDATE OF",
							 quote_identifier(lockable->alias));
	}
	return clause->data;
}

bool
row_source_is_locked(const RowSource *source)
{
	return locking_clause(source)[0] != '\0';
}

/*
 * A function or a trigger may write to the source, which no look at the SQL had shown.
 * Returns true if this transaction has, so that more must be locked from now on.
 */
bool
row_source_lock_written(RowSource *source)
{
	bool needs_more = false;
	ListCell *item;
	ListCell *cell;

	foreach(item, source->lock == LOCK_IF_WRITTEN ? source->lockables : NIL)
	{
		Lockable *lockable = lfirst(item);

		foreach(cell, lockable->is_locked ? NIL : lockable->uses)
		{
			OwnWrites writes = own_writes_to(((TableUse *) lfirst(cell))->table);

			lockable->is_locked |= writes.updated + writes.deleted > 0;
			needs_more |= lockable->is_locked;
		}
	}
	return needs_more;
}

static char *
select_where(const RowSource *source, const char *list, const char *range, const char *filter,
			 const char *lock)
{
	const char *alias = quote_identifier(source->alias);

	if (source->query != NULL)
		return psprintf("SELECT %s FROM (%s\n%s) %s WHERE %s", list, source->query, lock, alias,
						range);
	return psprintf("SELECT %s FROM %s %s WHERE %s AND (%s\n)%s", list, source->table, alias, range,
					filter != NULL ? filter : "true", lock);
}

/* Without its ORDER BY */
char *
row_source_select_keys(const RowSource *source, const char *filter)
{
	return select_where(source, row_source_names(source->key, source->alias, ""), "$0", filter, "");
}

/* A select list need not have the columns that the rows are sorted by, so they are added. */
static List *
hidden_columns(const RowSource *source)
{
	return source->select_list != NULL ? list_concat_copy(source->key, source->order) : NIL;
}

static char *
select_rows(const RowSource *source, const char *range, const char *lock)
{
	StringInfo list = makeStringInfo();
	ListCell *cell;

	appendStringInfo(list, "%s\n",
					 source->is_only_key ? row_source_names(source->key, source->alias, "") :
					 source->select_list != NULL ? source->select_list :
												   "*");
	foreach(cell, hidden_columns(source))
		appendStringInfo(list, ", %s AS \"sort key %d\"",
						 quote_qualified_identifier(source->alias, ((Column *) lfirst(cell))->name),
						 foreach_current_index(cell) + 1);
	return select_where(source, list->data, range, source->filter, lock);
}

static char *
sorted(const RowSource *source, const char *select)
{
	StringInfo order = makeStringInfo();

	for (int i = 1; i <= list_length(hidden_columns(source)); i++)
		appendStringInfo(order, "%s\"sort key %d\"", i > 1 ? ", " : "", i);
	return psprintf("SELECT * FROM (%s) s ORDER BY %s", select,
					order->len > 0 ?
						order->data :
						row_source_names(list_concat_copy(source->key, source->order), NULL, ""));
}

/* Rows that are read with a lock must pass the policies for UPDATE as well. */
static void
require_lock_hides_nothing(const RowSource *source)
{
	if (row_security_hides_more(statement_parse_own(select_rows(source, "true",
																locking_clause(source)),
													source->bindings),
								statement_parse_own(select_rows(source, "true", ""),
													source->bindings)))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("row security may keep some of the reader's rows from being locked"),
				errdetail("A step that writes to its source locks what it reads, and would pass over rows that it may not update."),
				errhint("Pass lock => true to read only the others, or lock => false to read all."));
}

/*
 * Locking may give a newer version of a row, with another key.  So a locked read
 * takes its whole range, and sorts it afterwards.  WITH TIES hides any order within groups
 * from the planner, so where an index has that, it is left to the collector to stop.
 */
char *
row_source_select_chunk(const RowSource *source)
{
	char *select = select_rows(source, "$0", locking_clause(source));

	if (row_source_is_locked(source) && source->lock == LOCK_IF_WRITTEN)
		require_lock_hides_nothing(source);
	if (row_source_is_locked(source))
		return sorted(source, select);
	if (source->follows_index)
		return psprintf("%s ORDER BY %s", select,
						row_source_names(list_concat_copy(source->key, source->order),
										 source->alias, ""));
	select = psprintf("%s ORDER BY %s FETCH FIRST $1 ROWS WITH TIES", select,
					  row_source_names(source->key, source->alias, ""));
	return source->order != NIL ? sorted(source, select) : select;
}

/* A query's own order holds, or with groups, holds within them. */
char *
row_source_select_all(const RowSource *source)
{
	if (source->key == NIL)
		return source->query != NULL ? pstrdup(source->query) : select_rows(source, "true", "");
	if (source->query == NULL || source->has_keyset)
		return sorted(source, select_rows(source, "true", ""));
	return psprintf("SELECT %s FROM (%s) s ORDER BY %s, \"row number\"",
					row_source_names(source->columns, NULL, ""),
					select_where(source, "*, pg_catalog.row_number() OVER () AS \"row number\"",
								 "true", NULL, ""),
					row_source_names(source->key, NULL, ""));
}

char *
row_source_select_unsorted(const RowSource *source)
{
	return select_rows(source, "true", "");
}

RowCollector *
row_source_collector(const RowSource *source, Key *key)
{
	return row_collector_create(source->name, key,
								source->has_groups ? TIES_OF_GROUPS : TIES_OF_KEYS,
								list_length(hidden_columns(source)));
}
