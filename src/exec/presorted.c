/*
 * presorted.c
 *	  Takes a Sort out of a started plan, if the items are in its order.
 *
 * The planner knows of no order in a tuplestore, though a reader's groups have one.
 * Nothing is taken on trust: comparing neighbours costs far less than copying them.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "utils/sortsupport.h"

#include "exec/presorted.h"

/* Looks only below nodes that read their input once, from start to end. */
static SortState *
find_sort_of_items(PlanState *node)
{
	while (!IsA(node, SortState) || !IsA(outerPlanState(node), NamedTuplestoreScanState))
	{
		if (IsA(node, SubqueryScanState))
			node = ((SubqueryScanState *) node)->subplan;
		else if (IsA(node, AggState) || IsA(node, GroupState) || IsA(node, WindowAggState) ||
				 IsA(node, UniqueState) || IsA(node, SortState))
			node = outerPlanState(node);
		else
			return NULL;
	}
	return (SortState *) node;
}

/* Returns one for each key, with the index of the items' column; or NULL if one is computed. */
static SortSupport
prepare_keys(const Sort *sort)
{
	SortSupport keys = palloc0(sizeof(SortSupportData) * sort->numCols);

	for (int i = 0; i < sort->numCols; i++)
	{
		Expr *key = get_tle_by_resno(outerPlan(sort)->targetlist, sort->sortColIdx[i])->expr;

		while (IsA(key, RelabelType))
			key = ((RelabelType *) key)->arg;
		if (!IsA(key, Var) || ((Var *) key)->varattno <= 0)
			return NULL;
		keys[i] = (SortSupportData){.ssup_cxt = CurrentMemoryContext,
									.ssup_collation = sort->collations[i],
									.ssup_nulls_first = sort->nullsFirst[i],
									.ssup_attno = (AttrNumber) (((Var *) key)->varattno - 1)};
		PrepareSortSupportFromOrderingOp(sort->sortOperators[i], &keys[i]);
	}
	return keys;
}

static inline int
compare_items(const Items *items, int a, int b, SortSupport keys, int count)
{
	int order = 0;

	for (SortSupport key = keys; order == 0 && key < keys + count; key++)
		order = ApplySortComparator(items_values(items, a)[key->ssup_attno],
									items_nulls(items, a)[key->ssup_attno],
									items_values(items, b)[key->ssup_attno],
									items_nulls(items, b)[key->ssup_attno], key);
	return order;
}

static bool
is_in_order(const ItemRange *range, SortSupport keys, int count)
{
	int last = -1;

	for (int i = range->first; i < range->end; i++)
	{
		if (!range_includes(range, i))
			continue;
		CHECK_FOR_INTERRUPTS();
		if (last >= 0 && compare_items(range->items, last, i, keys, count) > 0)
			return false;
		last = i;
	}
	return true;
}

static TupleTableSlot *
pass_on(PlanState *sort)
{
	return ExecProcNode(outerPlanState(sort));
}

/* Returns true if it has.  The plan then reads ahead of the rows that it gives. */
bool
presorted_skip_sort(QueryDesc *query, const ItemRange *range)
{
	SortState *state = find_sort_of_items(query->planstate);
	Sort *sort = state != NULL ? (Sort *) state->ss.ps.plan : NULL;
	SortSupport keys = sort != NULL ? prepare_keys(sort) : NULL;

	if (keys == NULL || !is_in_order(range, keys, sort->numCols))
		return false;
	ExecSetExecProcNode(&state->ss.ps, pass_on);
	return true;
}
