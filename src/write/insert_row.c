/*
 * insert_row.c
 *	  The first half of core's ExecInsert(), which is static.
 *
 * Each piece is core's own function, called in core's order.
 */
#include "postgres.h"

#include "executor/execPartition.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "utils/rel.h"

#include "compat.h"
#include "write/insert_row.h"

/*
 * Returns the plan's top node if that is an INSERT, whose input rows have
 * the table's own layout.  An extension such as Citus puts its own node on top.
 */
ModifyTableState *
insert_row_node(QueryDesc *query)
{
	ModifyTableState *insert = (ModifyTableState *) query->planstate;
	ModifyTable *plan;
	ListCell *cell;

	if (!IsA(insert, ModifyTableState) || insert->operation != CMD_INSERT)
		return NULL;
	plan = (ModifyTable *) insert->ps.plan;
	if (plan->returningLists != NIL ||
		list_length(outerPlan(plan)->targetlist) !=
			RelationGetNumberOfAttributes(insert->resultRelInfo->ri_RelationDesc))
		return NULL;

	/* The others, such as a view's CHECK OPTION, apply to the stored row. */
	foreach(cell, insert->resultRelInfo->ri_WithCheckOptions)
	{
		if (lfirst_node(WithCheckOption, cell)->kind != WCO_RLS_INSERT_CHECK)
			return NULL;
	}
	return insert;
}

/* Is its input the items and no more?  A rule may have given it another. */
bool
insert_row_reads_items(QueryDesc *query)
{
	PlanState *input = outerPlanState(query->planstate);

	return IsA(input, NamedTuplestoreScanState) && input->qual == NULL;
}

OnConflictAction
insert_row_on_conflict(const ModifyTableState *insert)
{
	return ((ModifyTable *) insert->ps.plan)->onConflictAction;
}

/* Returns the table that takes the row, and gives the row that table's layout. */
ResultRelInfo *
insert_row_route(ModifyTableState *insert, TupleTableSlot **row)
{
	EState *estate = insert->ps.state;
	ResultRelInfo *leaf = insert->resultRelInfo;

	if (insert->mt_partition_tuple_routing != NULL)
	{
		TupleConversionMap *map;

		leaf = ExecFindPartition(insert, leaf, insert->mt_partition_tuple_routing, *row, estate);
		map = ExecGetRootToChildMap(leaf, estate);
		if (map != NULL)
			*row = execute_attr_map_slot(map->attrMap, *row, leaf->ri_PartitionTupleSlot);
	}
	if (leaf->ri_RelationDesc->rd_rel->relhasindex && leaf->ri_IndexRelationDescs == NULL)
		ExecOpenIndices(leaf, insert_row_on_conflict(insert) != ONCONFLICT_NONE);
	return leaf;
}

/* If not, insert_row_check() can only refuse a null in one of the required columns, by index. */
bool
insert_row_has_checks(const ResultRelInfo *leaf, List **required)
{
	TupleDesc desc = RelationGetDescr(leaf->ri_RelationDesc);

	*required = NIL;
	for (int i = 0; i < desc->natts; i++)
	{
		if (TupleDescAttr(desc, i)->attgenerated != '\0')
			return true;
		if (TupleDescAttr(desc, i)->attnotnull)
			*required = lappend_int(*required, i);
	}
	return (desc->constr != NULL && desc->constr->num_check > 0) ||
		   leaf->ri_WithCheckOptions != NIL ||
		   (leaf->ri_RelationDesc->rd_rel->relispartition && leaf->ri_RootResultRelInfo == NULL);
}

/* For a table with no BEFORE row trigger.  Fills in the generated columns. */
void
insert_row_check(ModifyTableState *insert, ResultRelInfo *leaf, TupleTableSlot *row)
{
	EState *estate = insert->ps.state;
	Relation table = leaf->ri_RelationDesc;
	TupleConstr *constraints = RelationGetDescr(table)->constr;

	row->tts_tableOid = RelationGetRelid(table);
	if (constraints != NULL && constraints->has_generated_stored)
		ExecComputeStoredGenerated(leaf, estate, row, CMD_INSERT);
	if (leaf->ri_WithCheckOptions != NIL)
		ExecWithCheckOptions(WCO_RLS_INSERT_CHECK, leaf, row, estate);
	if (constraints != NULL)
		ExecConstraints(leaf, row, estate);
	if (table->rd_rel->relispartition && leaf->ri_RootResultRelInfo == NULL)
		ExecPartitionCheck(leaf, row, estate, true);
}
