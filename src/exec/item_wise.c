/*
 * item_wise.c
 *	  Finds what would make a query's result depend on the chunking.
 *
 * Any part of a chunk may be tried again alone, so the result for a set of items
 * must be the results for each, put together.  That holds if the items pass once
 * through nothing but filters, projections, joins to other tables and UNION ALL.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"

#include "exec/item_wise.h"

typedef struct Search
{
	List *levels; /* the enclosing queries, innermost first */
	const char *violation;
} Search;

static bool query_reads_items(Query *query, Search *search);

static void
note(Search *search, bool holds, const char *violation)
{
	if (holds && search->violation == NULL)
		search->violation = violation;
}

static bool
cte_reads_items(RangeTblEntry *entry, Search *search)
{
	List *levels = search->levels;
	bool reads = false;
	ListCell *cell;

	if (entry->self_reference)
		return false;
	search->levels = list_copy_tail(levels, (int) entry->ctelevelsup);
	foreach(cell, ((Query *) linitial(search->levels))->cteList)
	{
		CommonTableExpr *cte = lfirst_node(CommonTableExpr, cell);

		if (strcmp(cte->ctename, entry->ctename) == 0)
			reads = query_reads_items(castNode(Query, cte->ctequery), search);
	}
	search->levels = levels;
	return reads;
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
	search->levels = list_delete_first(search->levels);

	note(search,
		 reads && (query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL ||
				   query->havingQual != NULL),
		 "aggregates items");
	note(search, reads && query->hasWindowFuncs, "applies a window function to items");
	note(search, reads && query->limitCount != NULL, "limits items");
	note(search, reads && query->distinctClause != NIL, "de-duplicates items");
	if (reads && query->limitOffset != NULL)
	{
		/* OFFSET 0 is a well-known fence for the planner, and limits nothing. */
		Node *offset = strip_implicit_coercions(query->limitOffset);

		note(search, !IsA(offset, Const) || ((Const *) offset)->constvalue != 0, "limits items");
	}
	return reads;
}

/* Returns NULL, or what the query does, as a phrase such as "limits items". */
const char *
item_wise_violation(Query *query)
{
	Search search = {0};

	note(&search, !query_reads_items(query, &search), "does not read items");
	return search.violation;
}
