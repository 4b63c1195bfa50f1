/*
 * foreign_writes.c
 *	  Watches the executor for writes to foreign tables.
 *
 * The statistics do not count those.  Hooks also see what functions and triggers do,
 * and only the partitions that an INSERT has sent rows to.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "exec/foreign_writes.h"

static ExecutorEnd_hook_type next_executor_end;
static ProcessUtility_hook_type next_process_utility;
static ForeignWrites writes;

/* Two tables on one server can still have two user mappings, by way of a view. */
static void
note_write(Oid table, bool is_repeatable)
{
	writes.are_several |= OidIsValid(writes.table) && writes.table != table;
	writes.table = table;
	if (!is_repeatable)
		writes.unrepeatable = table;
}

/*
 * ON CONFLICT DO NOTHING can be run twice, unless its rows differ each time, as with
 * a serial key, or something here depends on which of them were new.
 */
static bool
ignores_its_own_rows(const PlannedStmt *statement)
{
	const ModifyTable *plan = (ModifyTable *) statement->planTree;

	return IsA(plan, ModifyTable) && plan->onConflictAction == ONCONFLICT_NOTHING &&
		   !statement->hasReturning && !statement->hasModifyingCTE &&
		   !contain_volatile_functions((Node *) outerPlan(plan)->targetlist);
}

static void
note_targets(const QueryDesc *query, List *targets)
{
	ListCell *cell;

	foreach(cell, targets)
	{
		ResultRelInfo *target = lfirst(cell);

		if (target->ri_FdwRoutine != NULL)
			note_write(RelationGetRelid(target->ri_RelationDesc),
					   target->ri_TrigDesc == NULL && ignores_its_own_rows(query->plannedstmt));
	}
}

static void
watch_executor_end(QueryDesc *query)
{
	if (!(query->estate->es_top_eflags & EXEC_FLAG_EXPLAIN_ONLY))
	{
		note_targets(query, query->estate->es_opened_result_relations);
		note_targets(query, query->estate->es_tuple_routing_result_relations);
	}
	(next_executor_end != NULL ? next_executor_end : standard_ExecutorEnd)(query);
}

/* COPY does not go through the executor's hooks. */
static void
watch_utility(PlannedStmt *statement, const char *text, bool is_read_only,
			  ProcessUtilityContext context, ParamListInfo parameters,
			  QueryEnvironment *environment, DestReceiver *receiver, QueryCompletion *completion)
{
	CopyStmt *copy = (CopyStmt *) statement->utilityStmt;
	Oid table = IsA(copy, CopyStmt) && copy->is_from ?
					RangeVarGetRelid(copy->relation, NoLock, true) :
					InvalidOid;
	ListCell *cell;

	(next_process_utility != NULL ? next_process_utility :
									standard_ProcessUtility)(statement, text, is_read_only, context,
															 parameters, environment, receiver,
															 completion);
	foreach(cell, OidIsValid(table) ? find_all_inheritors(table, NoLock, NULL) : NIL)
	{
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_FOREIGN_TABLE)
			note_write(lfirst_oid(cell), false);
	}
}

static void
forget_writes(XactEvent event, void *unused)
{
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT)
		writes = (ForeignWrites){0};
}

/* Only a worker calls this, so no other process pays for the hooks. */
void
foreign_writes_begin(void)
{
	static bool is_watching = false;

	if (is_watching)
		return;
	RegisterXactCallback(forget_writes, NULL);
	next_executor_end = ExecutorEnd_hook;
	ExecutorEnd_hook = watch_executor_end;
	next_process_utility = ProcessUtility_hook;
	ProcessUtility_hook = watch_utility;
	is_watching = true;
}

/* Includes those of subtransactions that were rolled back. */
ForeignWrites
foreign_writes(void)
{
	return writes;
}
