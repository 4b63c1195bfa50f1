/*
 * table_source.c
 *	  Looks up a table's columns and key, and checks table_reader's options against them.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"

#include "exec/table_use.h"
#include "read/row_reader.h"
#include "read/table_key.h"
#include "read/table_source.h"
#include "value/json.h"

typedef struct TableOptions
{
	const Bindings *bindings;
	TableRef *table;
	char *columns;
	char *filter;
	Statement *select_columns;
	Statement *select_filtered;
	List *key;
	List *group_by;
	LockOption lock;
} TableOptions;

const char *const table_reader_options[] = {"source",	"columns", "filter", "key",
											"group_by", "lock",	   NULL};

static void
find_origin(RowSource *source, TableRef *table)
{
	Oid tables[INDEX_MAX_KEYS];
	AttrNumber numbers[INDEX_MAX_KEYS];
	int count = Min(list_length(source->key), INDEX_MAX_KEYS);
	Oid origin;

	for (int i = 0; i < count; i++)
	{
		tables[i] = table->oid;
		numbers[i] = get_attnum(table->oid, ((Column *) list_nth(source->key, i))->name);
	}
	origin = table_key_origin(tables, numbers, count, &source->origin_key);
	source->origin = OidIsValid(origin) && origin != table->oid ? table_ref_of_oid(origin, false) :
																  table;
}

/* For all of its columns and rows.  The key and group_by are lists of names. */
RowSource *
table_source_describe(TableRef *table, List *key, List *group_by, List *uses,
					  const Bindings *bindings)
{
	RowSource *source = palloc0(sizeof(RowSource));
	List *sort_key;

	table_ref_lock(table);
	source->bindings = bindings;
	source->name = source->table = table->name;
	source->alias = get_rel_name(table->oid);
	source->is_derived = get_rel_relkind(table->oid) == RELKIND_VIEW;
	source->columns = columns_of_table(table->oid);

	sort_key = table_key_make_unique(table->oid, source->columns,
									 row_source_find_columns(source->columns, key, "key"),
									 key != NIL ? table_use_sum(uses, table->oid).assigned : NIL);
	source->has_groups = group_by != NIL;
	source->key = source->has_groups ?
					  row_source_find_columns(source->columns, group_by, "group_by") :
					  sort_key;
	source->order = list_difference_ptr(sort_key, source->key);
	source->has_keyset = source->key != NIL;
	find_origin(source, table);
	return source;
}

static List *
selected_columns(Query *query)
{
	List *columns = columns_of_desc(ExecCleanTypeFromTL(query->targetList));

	if (query->hasAggs || query->hasWindowFuncs || query->hasTargetSRFs)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a table reader's columns must give one row for each row of the table"),
				errhint("Use a processor, or batch.query_reader()."));
	row_source_require_names(columns);
	return columns;
}

static RowSource *
describe_table(void *argument, List *uses)
{
	TableOptions *options = argument;
	RowSource *source = table_source_describe(options->table, options->key, options->group_by, uses,
											  options->bindings);
	Lockable *lockable = palloc0(sizeof(Lockable));
	Query *whole = linitial(QueryRewrite(statement_analyze(
		statement_parse_own(psprintf("SELECT FROM %s", source->table), options->bindings))));

	source->select_list = options->columns;
	source->filter = options->filter;
	source->follows_index =
		source->order != NIL && options->filter == NULL && !whole->hasSubLinks &&
		table_key_leads_index(options->table->oid, list_concat_copy(source->key, source->order));
	if (options->columns != NULL)
	{
		Query *select = statement_analyze(options->select_columns);

		source->columns = selected_columns(select);
		source->follows_index &= !select->hasSubLinks;
	}
	if (options->filter != NULL)
		source->key_filter = table_key_filter(statement_analyze(options->select_filtered), 1,
											  source->key, source->alias, options->bindings);

	lockable->alias = pstrdup(source->alias);
	lockable->uses = table_use_of_query(whole);
	source->lock = options->lock;
	source->lockables = list_make1(lockable);
	row_source_require_reach(source, whole, uses);
	return source;
}

/* Returns a SELECT from the table that has just this clause, or NULL for no text. */
Statement *
table_source_parse_option(Clause clause, const char *text, const char *option, const char *table,
						  const Bindings *bindings)
{
	Statement *statement;

	if (text == NULL)
		return NULL;
	statement = statement_parse_clause(clause, text, option, table_ref_parse_name(table), bindings);
	statement_check_parameter_names(statement);
	return statement;
}

Reader *
table_reader_create(Jsonb *given, const Bindings *bindings)
{
	TableOptions *options = palloc(sizeof(TableOptions));
	char *name = json_require_text(given, "source");

	*options = (TableOptions){
		.bindings = bindings,
		.table = table_ref_create(name, false),
		.columns = json_get_text(given, "columns"),
		.filter = json_get_text(given, "filter"),
		.key = json_get_texts(given, "key"),
		.group_by = json_get_texts(given, "group_by"),
		.lock = row_source_lock_option(given),
	};
	options->select_columns = table_source_parse_option(CLAUSE_SELECT_LIST, options->columns,
														"columns", name, bindings);
	options->select_filtered = table_source_parse_option(CLAUSE_WHERE, options->filter, "filter",
														 name, bindings);
	return row_reader_create(describe_table, options, options->group_by);
}
