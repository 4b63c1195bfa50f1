/*
 * key_range.c
 *	  Cuts a range of a key into boxes, and runs a statement for each, in order.
 *
 * A comparison of rows will not do.  It loses keys with a NULL, is not sent to a
 * foreign server, and lets an index scan run on to the end of its first column's
 * value.  In a box, each of the first columns has one value and the next has a
 * range, and all of that is an index's or a partition's own condition.  So
 * (1, 5) < (a, b) <= (3, 7) is run as:
 *
 *	a = 1 AND b > 5		a = 1 AND b IS NULL		a > 1 AND a < 3		a = 3 AND b <= 7
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "exec/key_range.h"

/* A test is a B-tree strategy, or one of these. */
#define TEST_IS_NULL (BTMaxStrategyNumber + 1)
#define TEST_IS_NOT_NULL (BTMaxStrategyNumber + 2)

#define MAX_TESTS (INDEX_MAX_KEYS + 1)

typedef struct Test
{
	uint8 column;
	uint8 kind;
} Test;

/* A box without its values */
typedef struct Shape
{
	int count;
	Test tests[MAX_TESTS];
	Statement *statement;
} Shape;

struct RangeStatement
{
	Statement *base;
	Key *key;
	List *qualifier; /* of the key's columns */
	List *shapes;
	MemoryContext context;
};

typedef struct Run
{
	RangeStatement *statement;
	bool includes_lower;
	int64 wanted;
	int64 count;
	const StatementCall *call;
	bool is_stopped;

	/* The box so far */
	Test tests[MAX_TESTS];
	Datum values[MAX_TESTS];
} Run;

RangeStatement *
key_range_prepare(Statement *base, Key *key, const char *alias)
{
	RangeStatement *statement = palloc(sizeof(RangeStatement));

	*statement = (RangeStatement){base, key, list_make1(makeString(pstrdup(alias))), NIL,
								  CurrentMemoryContext};
	return statement;
}

/* For a table with no alias, as another FROM item may then have the same name */
void
key_range_set_schema(RangeStatement *statement, char *schema)
{
	statement->qualifier = lcons(makeString(schema), statement->qualifier);
}

/* For analyzing a statement with no range in mind */
Node *
key_range_no_condition(void)
{
	A_Const *yes = makeNode(A_Const);

	yes->val.boolval = (Boolean){T_Boolean, true};
	yes->location = -1;
	return (Node *) yes;
}

static Node *
make_test(const RangeStatement *statement, Test test, List **types)
{
	Form_pg_attribute column = TupleDescAttr(statement->key->desc, test.column);
	ColumnRef *reference = makeNode(ColumnRef);
	ParamRef *value = makeNode(ParamRef);
	TypeCast *cast = makeNode(TypeCast);
	Oid type = getBaseType(column->atttypid);

	reference->fields = lappend(list_copy(statement->qualifier),
								makeString(NameStr(column->attname)));
	reference->location = value->location = cast->location = -1;
	if (test.kind > BTMaxStrategyNumber)
	{
		NullTest *null_test = makeNode(NullTest);

		null_test->arg = (Expr *) reference;
		null_test->nulltesttype = test.kind == TEST_IS_NULL ? IS_NULL : IS_NOT_NULL;
		null_test->location = -1;
		return (Node *) null_test;
	}

	/* No operator takes a domain over an enum. */
	cast->arg = (Node *) reference;
	cast->typeName = makeTypeNameFromOid(type, -1);
	*types = lappend_oid(*types, type);
	value->number = list_length(*types);
	return (Node *) makeA_Expr(AEXPR_OP, statement->key->columns[test.column].operators[test.kind],
							   type == column->atttypid ? cast->arg : (Node *) cast, (Node *) value,
							   -1);
}

static Statement *
statement_for(RangeStatement *statement, const Test *tests, int count)
{
	MemoryContext caller;
	List *conditions;
	List *types;
	Shape *shape;
	ListCell *cell;

	foreach(cell, statement->shapes)
	{
		shape = lfirst(cell);
		if (shape->count == count && memcmp(shape->tests, tests, sizeof(Test) * count) == 0)
			return shape->statement;
	}

	caller = MemoryContextSwitchTo(statement->context);
	types = list_make1_oid(INT8OID);
	conditions = list_make1(key_range_no_condition());
	for (int i = 0; i < count; i++)
		conditions = lappend(conditions, make_test(statement, tests[i], &types));
	shape = palloc(sizeof(Shape));
	shape->count = count;
	memcpy(shape->tests, tests, sizeof(Test) * count);
	shape->statement = statement_variant(statement->base,
										 (Node *) makeBoolExpr(AND_EXPR, conditions, -1), types);
	statement->shapes = lappend(statement->shapes, shape);
	MemoryContextSwitchTo(caller);
	return shape->statement;
}

/* For planning: the statement, with a range of the key's first column.  Its lower end is $2. */
Statement *
key_range_between(Statement *base, Key *key, const char *alias)
{
	return statement_for(key_range_prepare(base, key, alias),
						 (Test[]){{0, BTGreaterStrategyNumber}, {0, BTLessEqualStrategyNumber}}, 2);
}

static void
pass_plan(QueryDesc *query, void *argument)
{
	const StatementCall *call = ((Run *) argument)->call;

	if (call->on_plan != NULL)
		call->on_plan(query, call->argument);
}

static bool
pass_row(TupleTableSlot *row, void *argument)
{
	Run *run = argument;

	run->is_stopped = run->call->on_row != NULL && !run->call->on_row(row, run->call->argument);
	return !run->is_stopped;
}

static void
run_box(Run *run, int count)
{
	Datum values[MAX_TESTS + 1] = {Int64GetDatum(run->wanted - run->count)};
	StatementCall call =
		{NULL, pass_plan, pass_row, run, values, run->call->snapshot, run->call->planned_without};
	int next = 1;

	if (run->is_stopped || run->count >= run->wanted)
		return;
	for (int i = 0; i < count; i++)
	{
		if (run->tests[i].kind <= BTMaxStrategyNumber)
			values[next++] = run->values[i];
	}
	run->count += (int64) statement_run(statement_for(run->statement, run->tests, count), &call);
}

static void
set_test(Run *run, int position, int column, int kind, Datum value)
{
	run->tests[position] = (Test){(uint8) column, (uint8) kind};
	run->values[position] = value;
}

/* The boxes in which the column lies between the ends.  Only the last column may reach one. */
static void
run_between(Run *run, int column, KeyValue lower, KeyValue upper)
{
	bool is_last = column == run->statement->key->desc->natts - 1;
	bool from_null = key_is_given(lower) && lower.nulls[column];
	bool to_null = key_is_given(upper) && upper.nulls[column];
	bool reaches_lower = is_last && run->includes_lower;
	int count = column;

	if (key_is_given(lower) && !from_null)
		set_test(run, count++, column,
				 reaches_lower ? BTGreaterEqualStrategyNumber : BTGreaterStrategyNumber,
				 lower.values[column]);
	if (key_is_given(upper) && !to_null)
		set_test(run, count++, column, is_last ? BTLessEqualStrategyNumber : BTLessStrategyNumber,
				 upper.values[column]);
	if (count == column)
		set_test(run, count++, column, TEST_IS_NOT_NULL, 0);
	if (!from_null)
		run_box(run, count);

	set_test(run, column, column, TEST_IS_NULL, 0);
	if ((!key_is_given(upper) || (to_null && is_last)) && (!from_null || reaches_lower))
		run_box(run, column + 1);
}

static void
fix_column(Run *run, int column, KeyValue value)
{
	set_test(run, column, column, value.nulls[column] ? TEST_IS_NULL : BTEqualStrategyNumber,
			 value.values[column]);
}

/* The earlier columns have been fixed to the values that the given ends have. */
static void
run_from_column(Run *run, int column, KeyValue lower, KeyValue upper)
{
	Key *key = run->statement->key;
	bool is_last = column == key->desc->natts - 1;

	if (!is_last && key_is_given(lower))
	{
		bool is_shared = key_is_given(upper) && key_column_equal(key, column, lower, upper);

		fix_column(run, column, lower);
		run_from_column(run, column + 1, lower, is_shared ? upper : (KeyValue){0});
		if (is_shared)
			return;
	}
	run_between(run, column, lower, upper);
	if (!is_last && key_is_given(upper))
	{
		fix_column(run, column, upper);
		run_from_column(run, column + 1, (KeyValue){0}, upper);
	}
}

/*
 * Runs no more boxes once the wanted rows have been counted, or the call's hook
 * has refused one.  Returns the count.
 */
int64
key_range_run(RangeStatement *statement, KeyRange range, int64 wanted, const StatementCall *call)
{
	Run run = {statement, range.includes_lower, wanted, 0, call};

	if (key_is_given(range.lower) || key_is_given(range.upper))
		run_from_column(&run, 0, range.lower, range.upper);
	else
		run_box(&run, 0);
	return run.count;
}
