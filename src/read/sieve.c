/*
 * sieve.c
 *	  Tests a scan's simplest conditions on bare tuples, a page at a time.
 *
 * The executor puts each row into a slot and takes it apart before it can drop it.  We
 * take only the conditions that it would test first, so their order stays the planner's,
 * as row security needs.  And we take only leakproof ones, so that nothing shows if
 * they are tested on rows that the statement would not have reached.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "read/sieve.h"

typedef enum TestKind
{
	TEST_NULL,
	TEST_NOT_NULL,
	TEST_TRUE,
	TEST_FALSE,
	TEST_OPERATOR,
} TestKind;

typedef struct Test
{
	TestKind kind;
	AttrNumber column;
	FunctionCallInfo call; /* of an operator, with its other argument in place */
	Datum *argument;
} Test;

struct Sieve
{
	List *tests;
	TupleDesc desc;
	ExprContext *context;
};

/* Returns NULL unless the expression is an ordinary column. */
static Test *
test_column(TestKind kind, Expr *expression)
{
	Var *var = (Var *) (IsA(expression, RelabelType) ? ((RelabelType *) expression)->arg :
													   expression);
	Test *test;

	if (!IsA(var, Var) || var->varattno <= 0)
		return NULL;
	test = palloc(sizeof(Test));
	*test = (Test){kind, var->varattno};
	return test;
}

static bool
is_given_value(const Node *node)
{
	if (IsA(node, RelabelType))
		return is_given_value((Node *) ((RelabelType *) node)->arg);
	return IsA(node, Const) || (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXTERN);
}

static Test *
test_operator(OpExpr *operation, PlanState *scan)
{
	Oid function = operation->opfuncid;
	int side = is_given_value(linitial(operation->args)) ? 1 : 0;
	Expr *other = list_nth(operation->args, 1 - side);
	Test *test = test_column(TEST_OPERATOR, list_nth(operation->args, side));
	FmgrInfo *info;
	NullableDatum *given;

	if (test == NULL || !is_given_value((Node *) other) || !func_strict(function) ||
		!get_func_leakproof(function) || func_volatile(function) == PROVOLATILE_VOLATILE)
		return NULL;
	info = palloc(sizeof(FmgrInfo));
	fmgr_info(function, info);
	fmgr_info_set_expr((Node *) operation, info);
	test->call = palloc0(SizeForFunctionCallInfo(2));
	InitFunctionCallInfoData(*test->call, info, 2, operation->inputcollid, NULL, NULL);
	test->argument = &test->call->args[side].value;
	given = &test->call->args[1 - side];
	given->value = ExecEvalExpr(ExecInitExpr(other, scan), scan->ps_ExprContext, &given->isnull);
	return given->isnull ? NULL : test;
}

/* Returns NULL if the condition is not for us. */
static Test *
test_condition(Expr *condition, PlanState *scan)
{
	NullTest *null_test = (NullTest *) condition;

	if (is_opclause(condition) && list_length(((OpExpr *) condition)->args) == 2)
		return test_operator((OpExpr *) condition, scan);
	if (IsA(condition, NullTest) && !null_test->argisrow)
		return test_column(null_test->nulltesttype == IS_NULL ? TEST_NULL : TEST_NOT_NULL,
						   null_test->arg);
	return is_notclause(condition) ? test_column(TEST_FALSE, get_notclausearg(condition)) :
									 test_column(TEST_TRUE, condition);
}

/* If the sieve takes all of the scan's conditions, the scan is left with none. */
Sieve *
sieve_create(ScanState *scan)
{
	Sieve *sieve = palloc(sizeof(Sieve));
	ListCell *cell;

	*sieve = (Sieve){NIL, RelationGetDescr(scan->ss_currentRelation),
					 CreateExprContext(scan->ps.state)};
	foreach(cell, scan->ps.plan->qual)
	{
		Test *test = test_condition(lfirst(cell), &scan->ps);

		if (test == NULL)
			return sieve;
		sieve->tests = lappend(sieve->tests, test);
	}
	scan->ps.qual = NULL;
	return sieve;
}

static inline bool
passes(const Test *test, HeapTuple tuple, TupleDesc desc)
{
	bool isnull;
	Datum value = heap_getattr(tuple, test->column, desc, &isnull);

	if (isnull)
		return test->kind == TEST_NULL;
	if (test->kind != TEST_OPERATOR)
		return test->kind == TEST_NOT_NULL ||
			   test->kind == (DatumGetBool(value) ? TEST_TRUE : TEST_FALSE);
	*test->argument = value;
	test->call->isnull = false;
	return DatumGetBool(FunctionCallInvoke(test->call)) && !test->call->isnull;
}

/* Moves the tuples that pass to the front, in their order, and returns their number. */
int
sieve_keep(Sieve *sieve, HeapTuple *tuples, int count)
{
	ListCell *cell;

	foreach(cell, sieve->tests)
	{
		MemoryContext caller = MemoryContextSwitchTo(sieve->context->ecxt_per_tuple_memory);
		int kept = 0;

		for (int i = 0; i < count; i++)
		{
			HeapTuple tuple = tuples[i];

			tuples[kept] = tuple;
			kept += passes(lfirst(cell), tuple, sieve->desc);

			/* An operator may have fetched a large value. */
			if (unlikely(HeapTupleHasExternal(tuple)))
				ResetExprContext(sieve->context);
		}
		count = kept;
		MemoryContextSwitchTo(caller);
		ResetExprContext(sieve->context);
	}
	return count;
}
