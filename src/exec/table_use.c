/*
 * table_use.c
 *	  Walks rewritten queries for the tables in them.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/sysattr.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "exec/table_use.h"

/* A generated column changes with those that it is computed from. */
static void
add_generated(TableUse *use, Bitmapset *assigned)
{
	Relation table = relation_open(use->table, AccessShareLock);

	for (AttrNumber number = 1; number <= RelationGetNumberOfAttributes(table); number++)
	{
		Bitmapset *inputs = NULL;

		if (TupleDescAttr(RelationGetDescr(table), number - 1)->attgenerated != '\0')
			pull_varattnos(build_column_default(table, number), 1, &inputs);
		if (bms_overlap(inputs, assigned))
			use->assigned = lappend(use->assigned, get_attname(use->table, number, false));
	}
	relation_close(table, NoLock);
}

static void
add_action(TableUse *use, CmdType command, List *assignments)
{
	Bitmapset *assigned = NULL;
	ListCell *cell;

	use->actions |= command == CMD_INSERT ? TABLE_INSERT :
					command == CMD_UPDATE ? TABLE_UPDATE :
					command == CMD_DELETE ? TABLE_DELETE :
											0;
	foreach(cell, command == CMD_UPDATE ? assignments : NIL)
	{
		TargetEntry *entry = lfirst_node(TargetEntry, cell);

		if (entry->resjunk)
			continue;
		use->assigned = lappend(use->assigned, get_attname(use->table, entry->resno, false));
		assigned = bms_add_member(assigned, entry->resno - FirstLowInvalidHeapAttributeNumber);
	}
	if (assigned != NULL)
		add_generated(use, assigned);
}

static void
describe_target(TableUse *use, const Query *query)
{
	ListCell *cell;

	add_action(use, query->commandType, query->targetList);
	if (query->onConflict != NULL && query->onConflict->action == ONCONFLICT_UPDATE)
		add_action(use, CMD_UPDATE, query->onConflict->onConflictSet);
	foreach(cell, query->mergeActionList)
	{
		MergeAction *action = lfirst_node(MergeAction, cell);

		add_action(use, action->commandType, action->targetList);
	}
}

static int
search_actions(const TableUse *use, Query *query)
{
	bool retests = query->commandType == CMD_MERGE && use->assigned != NIL;
	ListCell *cell;

	foreach(cell, query->commandType == CMD_UPDATE ?
					  pull_vars_of_level((Node *) query->jointree, 0) :
					  NIL)
	{
		Var *var = lfirst(cell);

		retests |= IsA(var, Var) && var->varno == query->resultRelation &&
				   (var->varattno == 0 ||
					columns_is_named(use->assigned, get_attname(use->table, var->varattno, false)));
	}
	return query->commandType == CMD_INSERT ? 0 : TABLE_SEARCH | (retests ? TABLE_RETEST : 0);
}

static bool
collect_uses(Node *node, void *argument)
{
	List **uses = argument;
	Query *query = (Query *) node;
	ListCell *cell;

	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, collect_uses, uses);

	foreach(cell, query->rtable)
	{
		RangeTblEntry *entry = lfirst_node(RangeTblEntry, cell);
		bool is_target = foreach_current_index(cell) + 1 == query->resultRelation;
		TableUse *use;

		/* The rewriter leaves views behind, and EXCLUDED poses as a composite type. */
		if (entry->rtekind != RTE_RELATION || entry->relkind == RELKIND_COMPOSITE_TYPE ||
			(entry->relkind == RELKIND_VIEW && !is_target))
			continue;
		use = palloc(sizeof(TableUse));
		*use = (TableUse){entry->relid, is_target ? 0 : TABLE_READ};
		if (is_target)
		{
			describe_target(use, query);
			use->actions |= search_actions(use, query);
		}
		*uses = lappend(*uses, use);
	}
	return query_tree_walker(query, collect_uses, uses, 0);
}

List *
table_use_of_query(Query *rewritten)
{
	List *uses = NIL;

	(void) collect_uses((Node *) rewritten, &uses);
	return uses;
}

List *
table_use_of_statements(List *statements)
{
	List *uses = NIL;
	ListCell *statement;
	ListCell *query;

	foreach(statement, statements)
	{
		foreach(query, QueryRewrite(statement_analyze(lfirst(statement))))
			(void) collect_uses(lfirst(query), &uses);
	}
	return uses;
}

/* Can the two have rows in common, as a partitioned table and its partition do? */
bool
table_use_overlap(Oid a, Oid b)
{
	return a == b || list_member_oid(find_all_inheritors(a, NoLock, NULL), b) ||
		   list_member_oid(find_all_inheritors(b, NoLock, NULL), a);
}

/* Returns all that is done to rows that the table may have. */
TableUse
table_use_sum(List *uses, Oid table)
{
	TableUse sum = {table};
	ListCell *cell;

	foreach(cell, uses)
	{
		TableUse *use = lfirst(cell);

		if (!table_use_overlap(use->table, table))
			continue;
		sum.actions |= use->actions;
		sum.assigned = list_concat(sum.assigned, use->assigned);
	}
	return sum;
}
