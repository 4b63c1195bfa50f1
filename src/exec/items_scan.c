/*
 * items_scan.c
 *	  The relation "items": a named tuplestore that is seldom filled.
 *
 * Forming tuples only for the scan to take them apart again costs half as much
 * as loading them.  So where a plan reads the items once, from start to end, its
 * scan node is given a function that reads the Datums where they lie.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"

#include "exec/items_scan.h"

/* Returns NULL if there are no items. */
QueryEnvironment *
items_scan_environment(TupleDesc desc, double expected_count)
{
	QueryEnvironment *environment;
	EphemeralNamedRelation relation;

	if (desc == NULL)
		return NULL;
	environment = create_queryEnv();
	relation = palloc0(sizeof(EphemeralNamedRelationData));
	relation->md.name = ITEMS_NAME;
	relation->md.tupdesc = desc;
	relation->md.enrtype = ENR_NAMED_TUPLESTORE;
	relation->md.enrtuples = expected_count;
	register_ENR(environment, relation);
	return environment;
}

void
items_scan_prepare(ItemsScan *scan, QueryEnvironment *environment, ItemRange *range)
{
	*scan = (ItemsScan){range};
	if (range == NULL)
		return;
	scan->next = range->first;
	scan->store = tuplestore_begin_heap(false, false, work_mem);
	get_ENR(environment, ITEMS_NAME)->reldata = scan->store;
	range->current = -1;
}

static TupleTableSlot *
next_item(ScanState *node)
{
	ItemsScan *scan = (ItemsScan *) ((NamedTuplestoreScanState *) node)->relation;
	ItemRange *range = scan->range;
	TupleTableSlot *slot = node->ss_ScanTupleSlot;

	while (scan->next < range->end && !range_includes(range, scan->next))
		scan->next++;
	if (unlikely(scan->next >= range->end) && range->next_part != NULL)
	{
		if (range->next_part(range))
			scan->next = 0;
		else
			range->next_part = NULL;
	}
	if (scan->next >= range->end)
	{
		range->current = -1;
		return ExecClearTuple(slot);
	}
	if (TTS_SHOULDFREE(slot))
		ExecClearTuple(slot);
	range->current = scan->next++;
	memcpy(slot->tts_values, items_values(range->items, range->current),
		   range->items->desc->natts * sizeof(Datum));
	memcpy(slot->tts_isnull, items_nulls(range->items, range->current),
		   range->items->desc->natts * sizeof(bool));
	slot->tts_flags &= ~TTS_FLAG_EMPTY;
	slot->tts_nvalid = (AttrNumber) range->items->desc->natts;
	return slot;
}

static bool
recheck_item(ScanState *node, TupleTableSlot *slot)
{
	return true;
}

static TupleTableSlot *
scan_items(PlanState *node)
{
	if (node->qual != NULL || node->ps_ProjInfo != NULL)
		return ExecScan((ScanState *) node, next_item, recheck_item);
	CHECK_FOR_INTERRUPTS();
	return next_item((ScanState *) node);
}

static bool
reads_items_once(const PlannedStmt *plan)
{
	int count = 0;
	ListCell *cell;

	/* EvalPlanQual would start a copy of the plan, and read the tuplestore. */
	if ((plan->commandType != CMD_SELECT && plan->commandType != CMD_INSERT) ||
		plan->rowMarks != NIL || plan->hasModifyingCTE)
		return false;
	foreach(cell, plan->rtable)
		count += lfirst_node(RangeTblEntry, cell)->rtekind == RTE_NAMEDTUPLESTORE;
	return count == 1;
}

/* Looks only where no rescan can reach: down the outer sides, and into hashes. */
static PlanState *
find_streaming_scan(PlanState *node)
{
	PlanState *found;

	check_stack_depth();
	if (node == NULL || IsA(node, NamedTuplestoreScanState))
		return node;
	if (IsA(node, SubqueryScanState))
		return find_streaming_scan(((SubqueryScanState *) node)->subplan);
	found = find_streaming_scan(outerPlanState(node));
	if (found == NULL && IsA(node, HashJoinState))
		found = find_streaming_scan(innerPlanState(node));
	return found;
}

void
items_scan_begin(ItemsScan *scan, QueryDesc *query)
{
	ItemRange *range = scan->range;
	PlanState *node;

	if (range == NULL)
		return;
	node = reads_items_once(query->plannedstmt) ? find_streaming_scan(query->planstate) : NULL;
	if (node != NULL)
	{
		/* Only a fetch or a rescan would look at this field. */
		((NamedTuplestoreScanState *) node)->relation = (Tuplestorestate *) scan;
		ExecSetExecProcNode(node, scan_items);
		return;
	}
	for (int i = range->first; i < range->end; i++)
	{
		if (range_includes(range, i))
			tuplestore_putvalues(scan->store, range->items->desc, items_values(range->items, i),
								 items_nulls(range->items, i));
	}
}

void
items_scan_end(ItemsScan *scan)
{
	if (scan->store != NULL)
		tuplestore_end(scan->store);
}

/* Returns NULL unless the node's rows are the items as they lie.  Its parent may then take some itself. */
ItemsScan *
items_scan_of(PlanState *node)
{
	if (node->ExecProcNodeReal != scan_items || node->qual != NULL || node->ps_ProjInfo != NULL)
		return NULL;
	return (ItemsScan *) ((NamedTuplestoreScanState *) node)->relation;
}
