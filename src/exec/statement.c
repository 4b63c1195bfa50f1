/*
 * statement.c
 *	  Runs all of a job's SQL, on top of plancache.c.
 *
 * SPI would do, except that it gives no access to the started plan, which the
 * scan of "items" (items_scan.c) and the bulk writer need.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "port/pg_bitutils.h"
#include "storage/proc.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/plancache.h"
#include "utils/snapmgr.h"
#include "utils/timeout.h"

#include "compat.h"
#include "exec/items_scan.h"
#include "exec/source_text.h"
#include "exec/statement.h"

/*
 * A plan for 20,000 items may hash a whole table, and is a disaster for one.
 * So there is a plan for 1 to 7 items, one for 8 to 63, and so on.
 */
#define SIZE_CLASSES 6
#define BITS_PER_CLASS 3

struct Statement
{
	SourceText source;
	const char *text;
	RawStmt *raw;
	const Bindings *bindings;
	bool uses_bindings;
	TupleDesc items_desc;
	CachedPlanSource *plans[SIZE_CLASSES];
	MemoryContextCallback cleanup;
};

typedef struct RowReceiver
{
	DestReceiver base;
	const StatementCall *call;
} RowReceiver;

static void
drop_plans(void *argument)
{
	Statement *statement = argument;

	for (int i = 0; i < SIZE_CLASSES; i++)
	{
		if (statement->plans[i] != NULL)
			DropCachedPlan(statement->plans[i]);
		statement->plans[i] = NULL;
	}
}

static void
refuse_unsupported(Node *tree)
{
	if (IsA(tree, TransactionStmt))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_TRANSACTION_TERMINATION),
				errmsg("transaction control statements are not allowed in a job"),
				errdetail("A step's statements commit together with its record."));
	if (IsA(tree, CopyStmt) && ((CopyStmt *) tree)->filename == NULL)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot COPY to or from a client in a job"));
}

static List *
parse(const char *text, SourceText source, RawParseMode mode, const Bindings *bindings)
{
	ErrorContextCallback context;
	List *statements = NIL;
	ListCell *cell;

	source_text_enter(&context, &source);
	foreach(cell, raw_parser(text, mode))
	{
		Statement *statement = palloc(sizeof(Statement));

		*statement = (Statement){source, text, lfirst_node(RawStmt, cell), bindings};
		statement->cleanup = (MemoryContextCallback){drop_plans, statement};
		MemoryContextRegisterResetCallback(CurrentMemoryContext, &statement->cleanup);
		refuse_unsupported(statement->raw->stmt);
		statements = lappend(statements, statement);
	}
	source_text_leave(&context);
	return statements;
}

List *
statement_parse_all(const char *text, const char *role, const Bindings *bindings)
{
	return parse(text, (SourceText){text, role}, RAW_PARSE_DEFAULT, bindings);
}

Statement *
statement_parse_select(const char *text, const char *role, const Bindings *bindings)
{
	List *statements = statement_parse_all(text, role, bindings);
	Node *tree = list_length(statements) == 1 ? statement_tree(linitial(statements)) : NULL;

	if (tree == NULL || !IsA(tree, SelectStmt) || ((SelectStmt *) tree)->intoClause != NULL)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("%s must be a single SELECT", role));
	return linitial(statements);
}

/* Makes "SELECT (expression) IS FALSE FROM items", which gives a row an item. */
Statement *
statement_parse_check(const char *text, const Bindings *bindings)
{
	SourceText source = {text, psprintf("check \"%s\"", text)};
	Statement *statement = linitial(parse(text, source, RAW_PARSE_PLPGSQL_EXPR, bindings));
	SelectStmt *select = castNode(SelectStmt, statement->raw->stmt);
	SelectStmt *bare = makeNode(SelectStmt);
	BooleanTest *test = makeNode(BooleanTest);
	ResTarget *target;

	bare->targetList = select->targetList;
	if (list_length(select->targetList) != 1 || !equal(select, bare))
		ereport(ERROR,
				errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("check \"%s\" is not a single expression", text));

	target = linitial_node(ResTarget, select->targetList);
	test->arg = (Expr *) target->val;
	test->booltesttype = IS_FALSE;
	test->location = -1;
	target->val = (Node *) test;
	select->fromClause = list_make1(makeRangeVar(NULL, ITEMS_NAME, -1));
	return statement;
}

/* For a statement that we wrote: its errors show neither text nor position. */
Statement *
statement_parse_own(const char *text, const Bindings *bindings)
{
	return linitial(parse(text, (SourceText){0}, RAW_PARSE_DEFAULT, bindings));
}

Node *
statement_tree(const Statement *statement)
{
	return statement->raw->stmt;
}

/* The descriptor must outlive the statement's use of it. */
void
statement_set_items(Statement *statement, TupleDesc desc)
{
	drop_plans(statement);
	statement->items_desc = desc;
}

void
statement_check_parameter_names(const Statement *statement)
{
	ErrorContextCallback context;

	source_text_enter(&context, &statement->source);
	bindings_check_names(statement->bindings, statement->raw->stmt, statement->text);
	source_text_leave(&context);
}

static Node *
resolve_column(ParseState *pstate, ColumnRef *reference, Node *resolved)
{
	Statement *statement = pstate->p_ref_hook_state;
	Node *param = resolved ? NULL : bindings_resolve(statement->bindings, pstate, reference);

	statement->uses_bindings |= param != NULL;
	return param;
}

static void
set_up_parser(ParseState *pstate, void *statement)
{
	pstate->p_post_columnref_hook = resolve_column;
	pstate->p_ref_hook_state = statement;
}

/* Returns the analyzed, not rewritten, query.  Needs a snapshot. */
Query *
statement_analyze(Statement *statement)
{
	ErrorContextCallback context;
	Query *query;

	source_text_enter(&context, &statement->source);
	query = parse_analyze_withcb(copyObject(statement->raw), statement->text, set_up_parser,
								 statement, items_scan_environment(statement->items_desc, 1));
	source_text_leave(&context);
	return query;
}

static CachedPlanSource *
prepare(Statement *statement, QueryEnvironment *environment)
{
	CachedPlanSource *source = CreateCachedPlan(statement->raw, statement->text,
												CreateCommandTag(statement->raw->stmt));
	bool needs_snapshot = analyze_requires_snapshot(statement->raw);
	List *queries;

	if (needs_snapshot)
		PushActiveSnapshot(GetTransactionSnapshot());
	queries = pg_analyze_and_rewrite_withcb(copyObject(statement->raw), statement->text,
											set_up_parser, statement, environment);
	if (needs_snapshot)
		PopActiveSnapshot();

	/* Parallel workers would cost more to start than a chunk takes. */
	CompleteCachedPlan(source, queries, NULL, NULL, 0, set_up_parser, statement,
					   statement->items_desc != NULL ? 0 : CURSOR_OPT_PARALLEL_OK, false);
	SaveCachedPlan(source);
	return source;
}

static bool
receive_row(TupleTableSlot *slot, DestReceiver *self)
{
	const StatementCall *call = ((RowReceiver *) self)->call;

	call->on_row(slot, call->argument);
	return true;
}

static uint64
execute_plan(Statement *statement, PlannedStmt *plan, ParamListInfo parameters,
			 QueryEnvironment *environment, const StatementCall *call)
{
	RowReceiver receiver = {*None_Receiver, call};
	QueryDesc *query;
	ItemsScan scan;
	uint64 processed;

	if (call->on_row != NULL && plan->canSetTag)
		receiver.base.receiveSlot = receive_row;
	query = CreateQueryDesc(plan, statement->text, GetActiveSnapshot(), InvalidSnapshot,
							&receiver.base, parameters, environment, 0);

	items_scan_prepare(&scan, environment, call->range);
	ExecutorStart(query, 0);
	items_scan_begin(&scan, query);
	if (call->on_plan != NULL && plan->canSetTag)
		call->on_plan(query, call->argument);
	ExecutorRun(query, ForwardScanDirection, 0);
	processed = query->estate->es_processed;
	if (call->range != NULL)
		call->range->current = -1;
	ExecutorFinish(query);
	ExecutorEnd(query);
	items_scan_end(&scan);
	FreeQueryDesc(query);
	return processed;
}

/* A rule can make several plans of one statement, which share its snapshot. */
static uint64
execute_plans(Statement *statement, List *plans, ParamListInfo parameters,
			  QueryEnvironment *environment, const StatementCall *call)
{
	bool needs_snapshot = plans != NIL && PlannedStmtRequiresSnapshot(linitial(plans));
	uint64 processed = 0;
	ListCell *cell;

	if (needs_snapshot)
		PushActiveSnapshot(GetTransactionSnapshot());
	foreach(cell, plans)
	{
		PlannedStmt *plan = lfirst_node(PlannedStmt, cell);
		uint64 count = 0;

		if (needs_snapshot && foreach_current_index(cell) > 0)
			UpdateActiveSnapshotCommandId();
		if (plan->commandType == CMD_UTILITY)
			ProcessUtility(plan, statement->text, true, PROCESS_UTILITY_QUERY, parameters,
						   environment, None_Receiver, NULL);
		else
			count = execute_plan(statement, plan, parameters, environment, call);
		if (plan->canSetTag)
			processed = count;
		CommandCounterIncrement();
	}
	if (needs_snapshot)
		PopActiveSnapshot();
	return processed;
}

/*
 * Runs the statement under a new snapshot, and returns its count of rows.
 * Leaves some garbage in the current memory context.
 */
uint64
statement_run(Statement *statement, const StatementCall *call)
{
	bool is_own = statement->source.text == NULL; /* these only scan the items */
	int count = call->range != NULL && !is_own ? call->range->end - call->range->first : 0;
	int size_class = Min(pg_leftmost_one_pos32(count | 1) / BITS_PER_CLASS, SIZE_CLASSES - 1);
	QueryEnvironment *environment = items_scan_environment(statement->items_desc,
														   2 << (size_class * BITS_PER_CLASS));
	ResourceOwner owner = CurrentResourceOwner;
	ErrorContextCallback context;
	ParamListInfo parameters;
	CachedPlan *plan;
	uint64 processed;

	/* Only a client's backend arms this by itself. */
	if (StatementTimeout > 0)
		enable_timeout_after(STATEMENT_TIMEOUT, StatementTimeout);
	source_text_enter(&context, &statement->source);

	if (statement->plans[size_class] == NULL)
		statement->plans[size_class] = prepare(statement, environment);
	parameters = statement->uses_bindings ? statement->bindings->values : NULL;
	plan = GetCachedPlan(statement->plans[size_class], parameters, owner, environment);
	processed = execute_plans(statement, plan->stmt_list, parameters, environment, call);
	ReleaseCachedPlan(plan, owner);

	source_text_leave(&context);
	if (get_timeout_active(STATEMENT_TIMEOUT))
		disable_timeout(STATEMENT_TIMEOUT, false);
	return processed;
}
