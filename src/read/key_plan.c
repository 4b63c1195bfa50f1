/*
 * key_plan.c
 *	  Keeps a query or a view that is read by key from doing all its work for each chunk.
 *
 * Most are planned without sorts, and so stop when the chunk is full.  SQL that sorts or
 * aggregates needs a free planner, which may work through the whole range first; so that
 * range ends at a horizon, found in the table that the key comes from.  Where there is no
 * such table, or no index would get the range at all, the result is better taken once.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "exec/key_range.h"
#include "read/key_plan.h"
#include "read/table_key.h"

/* That of reading the largest table that may do without an index */
#define MAX_REPEATED_COST ((Cost) MAX_UNINDEXED_BYTES / BLCKSZ)

static bool
may_sort(Node *node, void *context)
{
	Query *query = (Query *) node;

	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, may_sort, NULL);
	return query->sortClause != NIL || query->groupClause != NIL || query->distinctClause != NIL ||
		   query->hasAggs || query->hasWindowFuncs || query_tree_walker(query, may_sort, NULL, 0);
}

bool
key_plan_may_sort(Node *queries)
{
	return may_sort(queries, NULL);
}

static List *
rewritten(Statement *select)
{
	return pg_rewrite_query(statement_analyze(select));
}

static Statement *
select_unsorted(const RowSource *source)
{
	return statement_parse_own(row_source_select_unsorted(source), source->bindings);
}

/* The source's SQL, with its views expanded */
Node *
key_plan_queries(const RowSource *source)
{
	return (Node *) rewritten(select_unsorted(source));
}

/*
 * Returns a SELECT of $1 keys in the range $0 from the key's own table; or NULL, if that
 * would be slow or is not allowed.  They need not be the source's, so only a cut may use them.
 */
char *
key_plan_origin_keys(const RowSource *source)
{
	char *keys = row_source_names(source->key, NULL, "");
	char *table;

	if (source->origin_key == NIL ||
		!table_key_may_be_read(source->origin->oid, source->origin_key) ||
		!table_key_is_indexed(source->origin->oid, source->origin_key))
		return NULL;
	table = psprintf("SELECT %s FROM %s", row_source_names(source->origin_key, NULL, ""),
					 source->origin->name);
	if (may_sort((Node *) rewritten(statement_parse_own(table, source->bindings)), NULL))
		return NULL;
	return psprintf("SELECT * FROM (%s) %s (%s) WHERE $0 AND (%s) ORDER BY %s LIMIT $1", table,
					quote_identifier(source->alias), keys,
					source->key_filter != NULL ? source->key_filter : "true", keys);
}

static Plan *
plan_of(Statement *select, ParamListInfo values)
{
	return linitial_node(PlannedStmt, pg_plan_queries(rewritten(select), "", 0, values))->planTree;
}

static bool
has_parameter(Node *node, void *id)
{
	if (node != NULL && IsA(node, Param))
		return ((Param *) node)->paramkind == PARAM_EXTERN &&
			   ((Param *) node)->paramid == *(int *) id;
	return expression_tree_walker(node, has_parameter, id);
}

static List *
inputs_of(Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_Append:
			return ((Append *) plan)->appendplans;
		case T_MergeAppend:
			return ((MergeAppend *) plan)->mergeplans;
		case T_SubqueryScan:
			return list_make1(((SubqueryScan *) plan)->subplan);
		default:
			return list_make2(outerPlan(plan), innerPlan(plan));
	}
}

/* What another server or an extension's scan does with the parameter cannot be seen. */
static bool
searches_for(Plan *plan, int parameter)
{
	bool found = false;
	ListCell *cell;

	if (plan == NULL)
		return false;
	if (IsA(plan, ForeignScan) || IsA(plan, CustomScan))
		return true;
	if (IsA(plan, IndexScan))
		return has_parameter((Node *) ((IndexScan *) plan)->indexqual, &parameter);
	if (IsA(plan, IndexOnlyScan))
		return has_parameter((Node *) ((IndexOnlyScan *) plan)->indexqual, &parameter);
	if (IsA(plan, BitmapHeapScan))
		return has_parameter((Node *) ((BitmapHeapScan *) plan)->bitmapqualorig, &parameter);
	foreach(cell, inputs_of(plan))
		found |= searches_for(lfirst(cell), parameter);
	return found;
}

static void
plan_without(const char *setting)
{
	(void) set_config_option(setting, "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
							 false);
}

/* Plans a range of the key's first column, as a chunk would, but as if all tables were large. */
static bool
range_reaches_index(const RowSource *source, bool has_own_sorts)
{
	char *text = psprintf("%s ORDER BY %s LIMIT 1", row_source_select_keys(source, NULL),
						  row_source_names(source->key, source->alias, ""));
	Statement *select = key_range_between(statement_parse_own(text, source->bindings),
										  key_create(source->key), source->alias);
	int level = NewGUCNestLevel();
	Plan *plan;

	plan_without("enable_seqscan");
	if (!has_own_sorts)
		plan_without("enable_sort");
	plan = plan_of(select, NULL);
	AtEOXact_GUC(true, level);
	return searches_for(plan, list_length(source->bindings->columns) + 2);
}

/* Would each chunk do much of the work of all?  For a table, table_key.c tells. */
bool
key_plan_repeats_work(const RowSource *source)
{
	bool has_own_sorts;

	if (!source->is_derived ||
		plan_of(select_unsorted(source), source->bindings->values)->total_cost <= MAX_REPEATED_COST)
		return false;
	if (source->origin_key != NIL && !table_key_is_indexed(source->origin->oid, source->origin_key))
		return true;
	has_own_sorts = key_plan_may_sort(key_plan_queries(source));
	return (has_own_sorts && key_plan_origin_keys(source) == NULL) ||
		   !range_reaches_index(source, has_own_sorts);
}
