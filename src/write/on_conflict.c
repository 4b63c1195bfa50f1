/*
 * on_conflict.c
 *	  Writes the ON CONFLICT clause of a table writer's INSERT.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "exec/columns.h"
#include "exec/table_index.h"
#include "value/json.h"
#include "write/on_conflict.h"

OnConflict
on_conflict_option(Jsonb *options)
{
	static const char *const actions[] = {"error", "ignore", "update", NULL};
	OnConflict action = json_get_choice(options, "on_conflict", actions, ON_CONFLICT_ERROR);

	if (action == ON_CONFLICT_ERROR && json_get(options, "key") != NULL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a table writer takes a key only with on_conflict 'ignore' or 'update'"));
	return action;
}

/* Returns the first of the names that the items do not have, or NULL. */
static const char *
first_missing(List *names, TupleDesc items)
{
	ListCell *cell;

	foreach(cell, names)
	{
		if (columns_position(items, lfirst(cell)) < 0)
			return lfirst(cell);
	}
	return NULL;
}

/* A key that the items lack, such as a serial one, would make every row a new one. */
static List *
default_key(const TableRef *target, TupleDesc items)
{
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, table_index_list(target->oid))
	{
		TableIndex *index = lfirst(cell);

		if (!index->is_unique || first_missing(index->columns, items) != NULL)
			continue;
		if (index->is_primary)
			return index->columns;
		keys = lappend(keys, index->columns);
	}
	if (list_length(keys) != 1)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
				errmsg("cannot tell by which key to update table %s", target->name),
				keys == NIL ? errdetail("The items do not have all the columns of any unique index of it.") :
				errdetail("The items have the columns of several unique indexes, but not those of a primary key."),
				errhint("Pass the columns of a unique index as the key of batch.table_writer()."));
	return linitial(keys);
}

/* Assigning the key would take a lock that blocks foreign keys, and change nothing. */
static void
append_assignments(StringInfo clause, List *key, TupleDesc items)
{
	const char *first_key = quote_identifier(linitial(key));
	int count = 0;

	for (int i = 0; i < items->natts; i++)
	{
		const char *name = NameStr(TupleDescAttr(items, i)->attname);

		if (!columns_is_named(key, name))
			appendStringInfo(clause, "%s%s = excluded.%s", count++ > 0 ? ", " : "",
							 quote_identifier(name), quote_identifier(name));
	}
	if (count == 0)
		appendStringInfo(clause, "%s = excluded.%s", first_key, first_key);
}

/* Returns the clause with a space before it, or an empty string.  The key may be NIL. */
char *
on_conflict_clause(OnConflict action, const TableRef *target, List *key, TupleDesc items)
{
	StringInfo clause = makeStringInfo();
	ListCell *cell;

	if (action == ON_CONFLICT_ERROR)
		return clause->data;
	if (get_rel_relkind(target->oid) == RELKIND_FOREIGN_TABLE &&
		(action == ON_CONFLICT_UPDATE || key != NIL))
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot find conflicts by a key in foreign table %s", target->name),
				errdetail("Its indexes are not known on this server."),
				errhint("Use on_conflict 'ignore' with no key, or batch.sql_writer() with an UPDATE."));
	if (action == ON_CONFLICT_UPDATE && key == NIL)
		key = default_key(target, items);

	appendStringInfoString(clause, " ON CONFLICT ");
	foreach(cell, key)
		appendStringInfo(clause, "%s%s%s", cell == list_head(key) ? "(" : ", ",
						 quote_identifier(lfirst(cell)), cell == list_tail(key) ? ") " : "");
	appendStringInfoString(clause, action == ON_CONFLICT_IGNORE ? "DO NOTHING" : "DO UPDATE SET ");
	if (action == ON_CONFLICT_UPDATE)
		append_assignments(clause, key, items);
	return clause->data;
}
