/*
 * query_source.c
 *	  Looks up a query's columns, the table that its key comes from, and what it can lock.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"

#include "exec/table_use.h"
#include "read/query_source.h"
#include "read/row_reader.h"
#include "read/table_key.h"
#include "value/json.h"

typedef struct QueryOptions
{
	const Bindings *bindings;
	Statement *select;
	List *key;
	List *group_by;
	LockOption lock;
} QueryOptions;

const char *const query_reader_options[] = {"query", "key", "group_by", "lock", NULL};

static void
find_origin(RowSource *source, Query *query)
{
	Oid tables[INDEX_MAX_KEYS];
	AttrNumber numbers[INDEX_MAX_KEYS];
	int count = Min(list_length(source->key), INDEX_MAX_KEYS);
	TupleDesc desc = columns_to_desc(source->columns);
	Oid origin;

	for (int i = 0; i < count; i++)
	{
		TargetEntry *target =
			list_nth(query->targetList,
					 columns_position(desc, ((Column *) list_nth(source->key, i))->name));

		tables[i] = target->resorigtbl;
		numbers[i] = target->resorigcol;
	}
	origin = table_key_origin(tables, numbers, count, &source->origin_key);
	source->origin = OidIsValid(origin) ? table_ref_of_oid(origin, false) : NULL;
}

static List *
uses_within(RangeTblEntry *entry)
{
	TableUse *use = palloc(sizeof(TableUse));

	if (entry->rtekind == RTE_SUBQUERY)
		return table_use_of_query(entry->subquery);
	*use = (TableUse){entry->relid, TABLE_READ};
	return entry->rtekind == RTE_RELATION ? list_make1(use) : NIL;
}

/* Rewriting has made subqueries of the views. */
static List *
find_lockables(Query *rewritten)
{
	List *lockables = NIL;
	ListCell *cell;

	foreach(cell, rewritten->rtable)
	{
		RangeTblEntry *entry = lfirst_node(RangeTblEntry, cell);
		Lockable *lockable = palloc(sizeof(Lockable));

		*lockable = (Lockable){entry->eref->aliasname, uses_within(entry)};
		lockables = lappend(lockables, lockable);
	}
	return lockables;
}

static RowSource *
describe_query(void *argument, List *uses)
{
	QueryOptions *options = argument;
	Query *query = statement_analyze(options->select);
	RowSource *source = palloc(sizeof(RowSource));
	List *sort_key;

	*source = (RowSource){
		.bindings = options->bindings,
		.name = "query",
		.columns = columns_of_desc(ExecCleanTypeFromTL(query->targetList)),
		.query = statement_text(options->select),
		.alias = "query",
		.is_derived = true,
		.has_groups = options->group_by != NIL,
		.has_keyset = options->key != NIL,
		.lock = options->lock,
	};
	row_source_require_names(source->columns);
	sort_key = row_source_find_columns(source->columns, options->key, "key");
	source->key = source->has_groups ?
					  row_source_find_columns(source->columns, options->group_by, "group_by") :
					  sort_key;
	source->order = list_difference_ptr(sort_key, source->key);

	if (source->has_keyset && (query->rowMarks != NIL || query->hasModifyingCTE))
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a query with a key cannot lock or change rows by itself"),
				errdetail("It is run several times for each chunk."),
				errhint("To have each chunk's rows locked, pass lock => true."));
	if (source->has_keyset)
		find_origin(source, query);
	query = linitial(QueryRewrite(query));
	source->lockables = find_lockables(query);
	row_source_require_reach(source, query, uses);
	return source;
}

Reader *
query_reader_create(Jsonb *given, const Bindings *bindings)
{
	QueryOptions *options = palloc(sizeof(QueryOptions));

	*options = (QueryOptions){
		.bindings = bindings,
		.select = statement_parse_select(json_require_text(given, "query"), "query", bindings),
		.key = json_get_texts(given, "key"),
		.group_by = json_get_texts(given, "group_by"),
		.lock = row_source_lock_option(given),
	};
	statement_check_parameter_names(options->select);
	return row_reader_create(describe_query, options, options->group_by);
}
