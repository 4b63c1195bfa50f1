/*
 * item_wise.c
 *	  Finds what would make a query's result depend on the chunking.
 *
 * Any part of a chunk may be tried again alone, so the result for a set of items
 * must be the results for each, put together.  That holds if the items pass once
 * through nothing but filters, projections, joins to other tables and UNION ALL.
 * A reader's groups are never split, so what stays within them holds it too.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"

#include "compat.h"
#include "exec/item_wise.h"

typedef struct Search
{
	List *levels; /* the enclosing queries, innermost first */
	List *group_by;
	bool changes_are_items; /* those that an UPDATE or DELETE in WITH returns */
	const char *violation;
} Search;

static bool query_reads_items(Query *query, Search *search);

static void
note(Search *search, bool holds, const char *violation)
{
	if (holds && search->violation == NULL)
		search->violation = violation;
}

/* Also moves the levels to those that enclose it. */
static Query *
find_cte(RangeTblEntry *entry, List **levels)
{
	ListCell *cell;

	*levels = list_copy_tail(*levels, (int) entry->ctelevelsup);
	foreach(cell, ((Query *) linitial(*levels))->cteList)
	{
		CommonTableExpr *cte = lfirst_node(CommonTableExpr, cell);

		if (strcmp(cte->ctename, entry->ctename) == 0)
			return castNode(Query, cte->ctequery);
	}
	elog(ERROR, "could not find WITH query \"%s\"", entry->ctename);
}

static bool
cte_reads_items(RangeTblEntry *entry, Search *search)
{
	List *levels = search->levels;
	Query *query;
	bool reads;

	if (entry->self_reference)
		return false;
	query = find_cte(entry, &search->levels);
	reads = (search->changes_are_items &&
			 (query->commandType == CMD_UPDATE || query->commandType == CMD_DELETE)) ||
			query_reads_items(query, search);
	search->levels = levels;
	return reads;
}

/* Is the expression, of the innermost query, just that column of the items? */
static bool
is_items_column(Node *expression, List *levels, const char *name)
{
	Var *var = (Var *) (expression != NULL ? strip_implicit_coercions(expression) : NULL);
	RangeTblEntry *entry;
	Query *query;
	TargetEntry *target;

	if (var == NULL || !IsA(var, Var) || var->varlevelsup > 0 || var->varattno <= 0)
		return false;
	entry = rt_fetch(var->varno, ((Query *) linitial(levels))->rtable);
	if (entry->rtekind == RTE_NAMEDTUPLESTORE)
		return strcmp(strVal(list_nth(entry->eref->colnames, var->varattno - 1)), name) == 0;
	if (entry->rtekind == RTE_JOIN)
		return is_items_column(list_nth(entry->joinaliasvars, var->varattno - 1), levels, name);
	if (group_entry_expressions(entry) != NIL)
		return is_items_column(list_nth(group_entry_expressions(entry), var->varattno - 1), levels,
							   name);
	if (entry->rtekind != RTE_SUBQUERY && (entry->rtekind != RTE_CTE || entry->self_reference))
		return false;
	query = entry->rtekind == RTE_CTE ? find_cte(entry, &levels) : entry->subquery;
	target = get_tle_by_resno(query->targetList, var->varattno);
	return target != NULL && query->commandType == CMD_SELECT && query->setOperations == NULL &&
		   is_items_column((Node *) target->expr, lcons(query, list_copy(levels)), name);
}

/* Takes a GROUP BY, PARTITION BY or DISTINCT of the innermost query. */
static bool
stays_within_groups(List *clauses, const Search *search)
{
	Query *query = linitial(search->levels);
	ListCell *name;
	ListCell *clause;

	foreach(name, search->group_by)
	{
		foreach(clause, clauses)
		{
			if (is_items_column(get_sortgroupclause_expr(lfirst(clause), query->targetList),
								search->levels, lfirst(name)))
				break;
		}
		if (clause == NULL)
			return false;
	}
	return search->group_by != NIL;
}

static bool
entry_reads_items(RangeTblEntry *entry, Search *search)
{
	if (entry->rtekind == RTE_SUBQUERY)
		return query_reads_items(entry->subquery, search);
	if (entry->rtekind == RTE_CTE)
		return cte_reads_items(entry, search);
	return entry->rtekind == RTE_NAMEDTUPLESTORE;
}

/* The node is part of the innermost query's join tree or set operations. */
static bool
source_reads_items(Node *node, Search *search)
{
	bool left = false;
	bool right;
	ListCell *cell;

	check_stack_depth();
	if (IsA(node, RangeTblRef))
		return entry_reads_items(rt_fetch(((RangeTblRef *) node)->rtindex,
										  ((Query *) linitial(search->levels))->rtable),
								 search);
	if (IsA(node, SetOperationStmt))
	{
		SetOperationStmt *operation = (SetOperationStmt *) node;

		left = source_reads_items(operation->larg, search);
		right = source_reads_items(operation->rarg, search);
		note(search, (left || right) && (operation->op != SETOP_UNION || !operation->all),
			 "de-duplicates items");
		note(search, left != right, "adds rows that come from no item");
		return left || right;
	}
	if (IsA(node, JoinExpr))
	{
		JoinExpr *join = (JoinExpr *) node;

		left = source_reads_items(join->larg, search);
		right = source_reads_items(join->rarg, search);
		note(search, left && right, "joins items to each other");
		note(search,
			 (left && (join->jointype == JOIN_RIGHT || join->jointype == JOIN_FULL)) ||
				 (right && (join->jointype == JOIN_LEFT || join->jointype == JOIN_FULL)),
			 "adds rows that come from no item");
		return left || right;
	}
	foreach(cell, castNode(FromExpr, node)->fromlist)
	{
		right = source_reads_items(lfirst(cell), search);
		note(search, left && right, "joins items to each other");
		left |= right;
	}
	return left;
}

static bool
check_sublinks(Node *node, void *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
	{
		note(search, query_reads_items((Query *) node, search), "reads items in a subquery");
		return false;
	}
	return expression_tree_walker(node, check_sublinks, search);
}

/*
 * For the innermost query.  WHEN NOT MATCHED BY SOURCE takes in the rows of all other
 * chunks, unless its condition goes by the items.
 */
static bool
merges_unmatched_rows(const Search *search)
{
	ListCell *cell;

	foreach(cell, ((Query *) linitial(search->levels))->mergeActionList)
	{
		MergeAction *action = lfirst_node(MergeAction, cell);
		Search condition = {list_copy(search->levels)};

		if (!merge_action_lacks_source(action) || action->commandType == CMD_NOTHING)
			continue;
		(void) check_sublinks(action->qual, &condition);
		if (condition.violation == NULL)
			return true;
	}
	return false;
}

/* For the innermost query, which reads items */
static void
check_clauses(Query *query, Search *search)
{
	ListCell *cell;

	if (query->hasAggs || query->groupClause != NIL || query->havingQual != NULL)
		note(search, !stays_within_groups(query->groupClause, search), "aggregates items");
	note(search, query->groupingSets != NIL, "aggregates items");
	note(search, merges_unmatched_rows(search), "adds rows that come from no item");
	foreach(cell, query->hasWindowFuncs ? query->windowClause : NIL)
		note(search, !stays_within_groups(lfirst_node(WindowClause, cell)->partitionClause, search),
			 "applies a window function to items");
	note(search, query->limitCount != NULL, "limits items");
	note(search,
		 query->distinctClause != NIL && !stays_within_groups(query->distinctClause, search),
		 "de-duplicates items");
	if (query->limitOffset != NULL)
	{
		/* OFFSET 0 is a well-known fence for the planner, and limits nothing. */
		Node *offset = strip_implicit_coercions(query->limitOffset);

		note(search, !IsA(offset, Const) || ((Const *) offset)->constvalue != 0, "limits items");
	}
}

static bool
query_reads_items(Query *query, Search *search)
{
	bool reads;

	search->levels = lcons(query, search->levels);
	reads = source_reads_items(query->setOperations ? query->setOperations :
													  (Node *) query->jointree,
							   search);
	if (query->hasSubLinks)
		query_tree_walker(query, check_sublinks, search, QTW_IGNORE_RC_SUBQUERIES);
	if (reads)
		check_clauses(query, search);
	search->levels = list_delete_first(search->levels);
	return reads;
}

/* Returns NULL, or what the query does, as a phrase such as "limits items". */
const char *
item_wise_violation(Query *query, List *group_by)
{
	Search search = {.group_by = group_by};

	note(&search, !query_reads_items(query, &search), "does not read items");
	return search.violation;
}

/* Is it a query of only the items, whose GROUP BY or DISTINCT is just the reader's groups? */
bool
item_wise_takes_groups(Query *query, List *group_by)
{
	List *clauses = query->groupClause != NIL ? query->groupClause : query->distinctClause;
	List *from = query->jointree->fromlist;
	ListCell *clause;
	ListCell *name;

	if (clauses == NIL || list_length(clauses) != list_length(group_by) || list_length(from) != 1 ||
		!IsA(linitial(from), RangeTblRef) || query->hasSubLinks ||
		rt_fetch(linitial_node(RangeTblRef, from)->rtindex, query->rtable)->rtekind !=
			RTE_NAMEDTUPLESTORE)
		return false;
	forboth(clause, clauses, name, group_by)
	{
		if (!is_items_column(get_sortgroupclause_expr(lfirst(clause), query->targetList),
							 list_make1(query), lfirst(name)))
			return false;
	}
	return true;
}

static bool
insert_is_item_wise(Query *query, List *levels)
{
	Search search = {levels, .changes_are_items = true};

	return query->commandType != CMD_INSERT ||
		   (query_reads_items(query, &search) && search.violation == NULL);
}

static bool
merge_is_item_wise(Query *query, List *levels)
{
	Search search = {lcons(query, levels)};

	return !merges_unmatched_rows(&search) ||
		   !source_reads_items((Node *) query->jointree, &search);
}

static bool
holds_for_all_changes(Query *command, bool (*test)(Query *query, List *levels))
{
	bool holds = test(command, NIL);
	ListCell *cell;

	foreach(cell, command->cteList)
		holds &= test(castNode(Query, lfirst_node(CommonTableExpr, cell)->ctequery),
					  list_make1(command));
	return holds;
}

/* Does each INSERT in the command treat each row that the command changes on its own? */
bool
item_wise_inserts(Query *command)
{
	return holds_for_all_changes(command, insert_is_item_wise);
}

/* Does each MERGE from the items leave alone the rows that they say nothing of? */
bool
item_wise_merges(Query *command)
{
	return holds_for_all_changes(command, merge_is_item_wise);
}
