/*
 * row_security.c
 *	  Compares the conditions that policies put on two statements.
 *
 * Reading a key brings in the policies for SELECT, and locking a row those for
 * UPDATE.  Both filter in silence, so a step would complete without those rows.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"

#include "exec/row_security.h"

static bool
collect_conditions(Node *node, void *argument)
{
	List **conditions = argument;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, collect_conditions, conditions,
								 QTW_EXAMINE_RTES_BEFORE);
	if (!IsA(node, RangeTblEntry))
		return expression_tree_walker(node, collect_conditions, conditions);
	*conditions = list_concat(*conditions, ((RangeTblEntry *) node)->securityQuals);
	return false;
}

static List *
conditions_of(Statement *statement)
{
	List *conditions = list_make1(makeBoolConst(true, false));

	(void) collect_conditions((Node *) QueryRewrite(statement_analyze(statement)), &conditions);
	return conditions;
}

/* Is there a condition on the first that is not on the second?  Needs a snapshot. */
bool
row_security_hides_more(Statement *ours, Statement *theirs)
{
	return list_difference(conditions_of(ours), conditions_of(theirs)) != NIL;
}
