/*
 * items_function.c
 *	  Defines "items" as a WITH query over a function.
 *
 * Citus runs parts of a plan in executors of its own, which have no named tuplestore.
 * So a statement that it plans gets this in front:
 *
 *	WITH items AS MATERIALIZED (SELECT items.* FROM batch_catalog.items() items (<columns>)
 *								  LEFT JOIN pg_catalog.pg_am ON false AND random() IS NULL)
 *
 * The local table keeps Citus from sending that query to a worker as part of a SELECT,
 * and the volatile function as part of an UPDATE.  So it runs it here, and copies the rows
 * to where they are needed.  Unlike arrays as parameters, a function carries columns that
 * are arrays themselves, and its rows are not copied with each plan and task.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "exec/items_function.h"
#include "exec/items_scan.h"

PG_FUNCTION_INFO_V1(batch_items);

static const ItemRange *offered;
static int64 calls;

static bool
reads_items(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return ((RangeTblEntry *) node)->rtekind == RTE_NAMEDTUPLESTORE;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, reads_items, NULL, QTW_EXAMINE_RTES_BEFORE);
	return expression_tree_walker(node, reads_items, NULL);
}

/* For rewritten queries that Citus will plan */
bool
items_function_is_needed(List *queries)
{
	return reads_items((Node *) queries, NULL);
}

static Node *
make_from_item(TupleDesc desc)
{
	RangeFunction *function = makeNode(RangeFunction);
	ParamRef *call = makeNode(ParamRef);

	/* The user has no right to look the function up by name. */
	call->number = ITEMS_FUNCTION_NUMBER;
	call->location = -1;
	function->functions = list_make1(list_make2(call, NIL));
	function->alias = makeAlias(ITEMS_NAME, NIL);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		function->coldeflist = lappend(function->coldeflist,
									   makeColumnDef(NameStr(column->attname), column->atttypid,
													 column->atttypmod, column->attcollation));
	}
	return (Node *) function;
}

static Node *
join_local_table(Node *function)
{
	JoinExpr *join = makeNode(JoinExpr);
	A_Const *no = makeNode(A_Const);
	NullTest *test = makeNode(NullTest);

	no->val.boolval = (Boolean){T_Boolean, false};
	no->location = test->location = -1;
	test->arg = (Expr *) makeFuncCall(SystemFuncName("random"), NIL, COERCE_EXPLICIT_CALL, -1);
	test->nulltesttype = IS_NULL;
	join->jointype = JOIN_LEFT;
	join->larg = function;
	join->rarg = (Node *) makeRangeVar("pg_catalog", "pg_am", -1);
	join->quals = (Node *) makeBoolExpr(AND_EXPR, list_make2(no, test), -1);
	return (Node *) join;
}

static CommonTableExpr *
make_with_query(TupleDesc desc, bool is_only_source)
{
	CommonTableExpr *query = makeNode(CommonTableExpr);
	SelectStmt *select = makeNode(SelectStmt);
	ResTarget *target = makeNode(ResTarget);
	ColumnRef *all = makeNode(ColumnRef);

	all->fields = list_make2(makeString(ITEMS_NAME), makeNode(A_Star));
	all->location = target->location = query->location = -1;
	target->val = (Node *) all;
	select->targetList = list_make1(target);
	select->fromClause = list_make1(is_only_source ? make_from_item(desc) :
													 join_local_table(make_from_item(desc)));
	query->ctematerialized = is_only_source ? CTEMaterializeNever : CTEMaterializeAlways;
	query->ctename = ITEMS_NAME;
	query->ctequery = (Node *) select;
	return query;
}

/*
 * Returns a copy of the raw tree of a query, with the WITH query added.  An INSERT that
 * reads nothing else has its SELECT run here in any case, and is spared the copying.
 */
RawStmt *
items_function_add(const RawStmt *raw, TupleDesc desc, bool is_only_source)
{
	RawStmt *copy = copyObject(unconstify(RawStmt *, raw));
	Node *tree = copy->stmt;
	WithClause **with = IsA(tree, SelectStmt) ? &((SelectStmt *) tree)->withClause :
						IsA(tree, InsertStmt) ? &((InsertStmt *) tree)->withClause :
						IsA(tree, UpdateStmt) ? &((UpdateStmt *) tree)->withClause :
						IsA(tree, DeleteStmt) ? &((DeleteStmt *) tree)->withClause :
												NULL;

	if (with == NULL)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot use MERGE with both items and a Citus table"),
				errdetail("Citus merges only from its own tables."),
				errhint("Use INSERT ... ON CONFLICT, or an UPDATE and an INSERT."));
	if (*with == NULL)
	{
		*with = makeNode(WithClause);
		(*with)->location = -1;
	}
	(*with)->ctes = lcons(make_with_query(desc, is_only_source), (*with)->ctes);
	return copy;
}

Node *
items_function_call(void)
{
	Oid function = GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(ITEMS_NAME),
								   PointerGetDatum(buildoidvector(NULL, 0)),
								   ObjectIdGetDatum(get_namespace_oid("batch_catalog", false)));
	FuncExpr *call = makeFuncExpr(function, RECORDOID, NIL, InvalidOid, InvalidOid,
								  COERCE_EXPLICIT_CALL);

	call->funcretset = true;
	return (Node *) call;
}

/* In this process */
int64
items_function_calls(void)
{
	return calls;
}

/* Sets what the function returns.  Returns the last offer, which the caller must put back. */
const ItemRange *
items_function_offer(const ItemRange *range)
{
	const ItemRange *last = offered;

	offered = range;
	return last;
}

Datum
batch_items(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	const Items *items = offered != NULL ? offered->items : NULL;
	MemoryContext caller;

	if (items == NULL || result == NULL || !IsA(result, ReturnSetInfo) ||
		!(result->allowedModes & SFRM_Materialize))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("items can be read only by the statement that a step has given them to"));

	calls++;

	/* The chunk is in memory already, so a copy of it need not go to disk. */
	caller = MemoryContextSwitchTo(result->econtext->ecxt_per_query_memory);
	result->returnMode = SFRM_Materialize;
	result->setDesc = CreateTupleDescCopy(items->desc);
	result->setResult = tuplestore_begin_heap(result->allowedModes & SFRM_Materialize_Random, false,
											  MAX_KILOBYTES);
	MemoryContextSwitchTo(caller);
	for (int i = offered->first; i < offered->end; i++)
	{
		if (range_includes(offered, i))
			tuplestore_putvalues(result->setResult, items->desc, items_values(items, i),
								 items_nulls(items, i));
	}
	return (Datum) 0;
}
