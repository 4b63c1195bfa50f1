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
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/analyze.h"
#include "parser/parse_expr.h"
#include "parser/parser.h"
#include "port/pg_bitutils.h"
#include "storage/proc.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/snapmgr.h"
#include "utils/timeout.h"

#include "compat.h"
#include "exec/citus.h"
#include "exec/foreign_writes.h"
#include "exec/items_function.h"
#include "exec/items_scan.h"
#include "exec/source_text.h"
#include "exec/statement.h"

/*
 * A plan for 20,000 items may hash a whole table, and is a disaster for one.
 * So there is a plan for 1 to 7 items, one for 8 to 63, and so on.
 */
#define SIZE_CLASSES 6
#define BITS_PER_CLASS 3

/* With Citus, there is one more for an item that is run alone. */
#define PLAN_ALONE SIZE_CLASSES

struct Statement
{
	SourceText source;
	const char *text;
	RawStmt *raw;
	const Bindings *bindings;
	bool uses_bindings;
	bool is_volatile; /* once it has been prepared */
	Node *condition;  /* that $0 stands for, in a variant */
	List *types;	  /* of $1 and so on, in a variant */
	TupleDesc items_desc;
	bool calls_for_items; /* as Citus plans it */
	CachedPlanSource *plans[SIZE_CLASSES + 1];
	MemoryContextCallback cleanup;
};

typedef struct RowReceiver
{
	DestReceiver base;
	const StatementCall *call;
	uint64 count;
} RowReceiver;

static void
drop_plans(void *argument)
{
	Statement *statement = argument;

	for (int i = 0; i <= PLAN_ALONE; i++)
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

static Statement *
create(SourceText source, const char *text, RawStmt *raw, const Bindings *bindings)
{
	Statement *statement = palloc(sizeof(Statement));

	*statement = (Statement){source, text, raw, bindings};
	statement->cleanup = (MemoryContextCallback){drop_plans, statement};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &statement->cleanup);
	return statement;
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
		refuse_unsupported(lfirst_node(RawStmt, cell)->stmt);
		statements = lappend(statements, create(source, text, lfirst(cell), bindings));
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

/*
 * Makes a SELECT of the one clause, from the table if one is given.  Text that
 * passes can be put in that place in another statement, before a line end.
 */
Statement *
statement_parse_clause(Clause clause, const char *text, const char *role, RangeVar *from,
					   const Bindings *bindings)
{
	static const char *const prefixes[] = {"SELECT ", "SELECT WHERE ", "SELECT ORDER BY "};
	List *statements = parse(psprintf("%s%s", prefixes[clause], text),
							 (SourceText){text, role, (int) strlen(prefixes[clause])},
							 RAW_PARSE_DEFAULT, bindings);
	RawStmt *raw = ((Statement *) linitial(statements))->raw;
	SelectStmt *select = castNode(SelectStmt, raw->stmt);
	SelectStmt *bare = makeNode(SelectStmt);

	bare->targetList = clause == CLAUSE_SELECT_LIST ? select->targetList : NIL;
	bare->whereClause = clause == CLAUSE_WHERE ? select->whereClause : NULL;
	bare->sortClause = clause == CLAUSE_ORDER_BY ? select->sortClause : NIL;
	if (raw->stmt_len != 0 || !equal(select, bare) || equal(select, makeNode(SelectStmt)))
		ereport(ERROR,
				errcode(ERRCODE_SYNTAX_ERROR),
				clause == CLAUSE_WHERE ? errmsg("%s must be a single expression", role) :
				errmsg("%s must be a list of columns or expressions", role));
	if (from != NULL)
		select->fromClause = list_make1(from);
	return linitial(statements);
}

/* For a statement that we wrote: its errors show neither text nor position. */
Statement *
statement_parse_own(const char *text, const Bindings *bindings)
{
	return linitial(parse(text, (SourceText){0}, RAW_PARSE_DEFAULT, bindings));
}

/*
 * Returns a statement with plans of its own, in which $0 stands for the raw
 * condition, and $1 and so on for values of the listed types.  The user's parts
 * must have been analyzed on their own, which refuses such references.
 */
Statement *
statement_variant(const Statement *base, Node *condition, List *types)
{
	Statement *variant = create(base->source, base->text, base->raw, base->bindings);

	variant->condition = condition;
	variant->types = types;
	return variant;
}

/* Without its semicolon, to be put in parentheses before a line end */
char *
statement_text(const Statement *statement)
{
	const char *start = statement->text + statement->raw->stmt_location;

	return statement->raw->stmt_len > 0 ? pnstrdup(start, statement->raw->stmt_len) :
										  pstrdup(start);
}

/* Is the raw tree that of a statement that is planned, as opposed to a utility command? */
bool
statement_is_query(const Node *tree)
{
	if (IsA(tree, SelectStmt))
		return ((const SelectStmt *) tree)->intoClause == NULL;
	return IsA(tree, InsertStmt) || IsA(tree, UpdateStmt) || IsA(tree, DeleteStmt) ||
		   IsA(tree, MergeStmt);
}

Node *
statement_tree(const Statement *statement)
{
	return statement->raw->stmt;
}

/* Once it has been run: does it give no row until it has worked on all the items? */
bool
statement_is_distributed(const Statement *statement)
{
	return statement->calls_for_items;
}

/* The descriptor must outlive the statement's use of it. */
void
statement_set_items(Statement *statement, TupleDesc desc)
{
	drop_plans(statement);
	statement->items_desc = desc;
	statement->calls_for_items = false;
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

/* A variant's values follow the job's parameters. */
static Node *
resolve_number(ParseState *pstate, ParamRef *reference)
{
	Statement *statement = pstate->p_ref_hook_state;
	Param *param;

	if (reference->number == ITEMS_FUNCTION_NUMBER && statement->calls_for_items)
		return items_function_call();
	if (reference->number == 0 && statement->condition != NULL)
		return transformExpr(pstate, copyObject(statement->condition), pstate->p_expr_kind);
	if (reference->number < 1 || reference->number > list_length(statement->types))
		return NULL;
	param = makeNode(Param);
	param->paramkind = PARAM_EXTERN;
	param->paramid = list_length(statement->bindings->columns) + reference->number;
	param->paramtype = list_nth_oid(statement->types, reference->number - 1);
	param->paramtypmod = -1;
	param->paramcollid = get_typcollation(param->paramtype);
	param->location = -1;
	return (Node *) param;
}

static void
set_up_parser(ParseState *pstate, void *statement)
{
	pstate->p_paramref_hook = resolve_number;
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

static bool
is_table_writers(const Statement *statement)
{
	return statement->source.text == NULL && IsA(statement->raw->stmt, InsertStmt);
}

static RawStmt *
tree_to_plan(const Statement *statement, bool is_alone)
{
	RawStmt *raw = statement->raw;

	if (!statement->calls_for_items)
		return raw;
	raw = items_function_add(raw, statement->items_desc, is_table_writers(statement));
	citus_adapt_insert(raw, is_alone);
	return raw;
}

static CachedPlanSource *
prepare(Statement *statement, QueryEnvironment *environment, bool is_alone)
{
	RawStmt *raw = tree_to_plan(statement, is_alone);
	bool needs_snapshot = analyze_requires_snapshot(raw);
	CachedPlanSource *source;
	bool is_per_chunk = statement->items_desc != NULL || statement->source.text == NULL;
	List *queries;

	if (needs_snapshot)
		PushActiveSnapshot(GetTransactionSnapshot());
	queries = pg_analyze_and_rewrite_withcb(copyObject(raw), statement->text, set_up_parser,
											statement, environment);
	if (needs_snapshot)
		PopActiveSnapshot();

	if (!statement->calls_for_items && statement_is_query(raw->stmt) &&
		citus_plans(queries, is_table_writers(statement)) && items_function_is_needed(queries))
	{
		statement->calls_for_items = true;
		return prepare(statement, environment, is_alone);
	}

	statement->is_volatile = !statement_is_query(raw->stmt) ||
							 foreign_writes_may_vary((Node *) queries, NULL);

	/* Parallel workers would cost more to start than a chunk takes. */
	source = CreateCachedPlan(raw, statement->text, CreateCommandTag(raw->stmt));
	CompleteCachedPlan(source, queries, NULL, NULL, 0, set_up_parser, statement,
					   is_per_chunk ? 0 : CURSOR_OPT_PARALLEL_OK, false);
	SaveCachedPlan(source);
	return source;
}

static bool
receive_row(TupleTableSlot *slot, DestReceiver *self)
{
	const StatementCall *call = ((RowReceiver *) self)->call;

	((RowReceiver *) self)->count++;
	return call->on_row == NULL || call->on_row(slot, call->argument);
}

static uint64
execute_plan(Statement *statement, PlannedStmt *plan, ParamListInfo parameters,
			 QueryEnvironment *environment, DestReceiver *receiver, const StatementCall *call)
{
	QueryDesc *query = CreateQueryDesc(plan, statement->text, GetActiveSnapshot(), InvalidSnapshot,
									   receiver, parameters, environment, 0);
	ItemsScan scan;
	uint64 processed;

	items_scan_prepare(&scan, environment, statement->calls_for_items ? NULL : call->range);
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
	RowReceiver rows = {*None_Receiver, call};
	uint64 processed = 0;
	ListCell *cell;

	rows.base.receiveSlot = receive_row;

	/* Each plan that a rule adds must see the same items. */
	if (list_length(plans) > 1 && call->range != NULL)
		call->range->next_part = NULL;
	if (needs_snapshot)
		PushActiveSnapshot(call->snapshot != NULL ? call->snapshot : GetTransactionSnapshot());
	foreach(cell, plans)
	{
		PlannedStmt *plan = lfirst_node(PlannedStmt, cell);
		DestReceiver *receiver = plan->canSetTag ? &rows.base : None_Receiver;
		uint64 count = 0;

		if (needs_snapshot && foreach_current_index(cell) > 0)
			UpdateActiveSnapshotCommandId();
		foreign_writes_note_plan(plan, statement->is_volatile);
		if (plan->commandType == CMD_UTILITY)
			ProcessUtility(plan, statement->text, true, PROCESS_UTILITY_QUERY, parameters,
						   environment, receiver, NULL);
		else
			count = execute_plan(statement, plan, parameters, environment, receiver, call);
		if (plan->canSetTag)
			processed = statement->calls_for_items && plan->hasReturning ? rows.count : count;
		CommandCounterIncrement();
	}
	if (needs_snapshot)
		PopActiveSnapshot();
	return processed;
}

/* The function cannot tell which item is being worked on. */
static uint64
execute_with_function(Statement *statement, List *plans, ParamListInfo parameters,
					  const StatementCall *call)
{
	const ItemRange *outer = items_function_offer(call->range);
	MemoryContext caller = CurrentMemoryContext;
	uint64 processed;

	call->range->current = -1;
	PG_TRY();
	{
		processed = execute_plans(statement, plans, parameters, NULL, call);
	}
	PG_CATCH();
	{
		ErrorData *error;

		(void) items_function_offer(outer);
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		if (!call->range->is_alone)
			citus_classify_error(error);
		ReThrowError(error);
	}
	PG_END_TRY();
	(void) items_function_offer(outer);
	return processed;
}

static ParamListInfo
parameters_of(const Statement *statement, const Datum *values)
{
	int bound = list_length(statement->bindings->columns);
	ParamListInfo parameters;
	ListCell *cell;

	if (statement->types == NIL)
		return statement->uses_bindings ? statement->bindings->values : NULL;
	parameters = makeParamList(bound + list_length(statement->types));
	memcpy(parameters->params, statement->bindings->values->params,
		   sizeof(ParamExternData) * bound);
	foreach(cell, statement->types)
	{
		int i = foreach_current_index(cell);

		parameters->params[bound + i] = (ParamExternData){values[i], false, PARAM_FLAG_CONST,
														  lfirst_oid(cell)};
	}
	return parameters;
}

static void
enter(Statement *statement, ErrorContextCallback *context)
{
	/* Only a client's backend arms this by itself. */
	if (StatementTimeout > 0 && AmBackgroundWorkerProcess())
		enable_timeout_after(STATEMENT_TIMEOUT, StatementTimeout);
	source_text_enter(context, &statement->source);
}

static void
leave(ErrorContextCallback *context)
{
	source_text_leave(context);
	if (get_timeout_active(STATEMENT_TIMEOUT) && AmBackgroundWorkerProcess())
		disable_timeout(STATEMENT_TIMEOUT, false);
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
	int guc_level;

	enter(statement, &context);
	if (statement->plans[size_class] == NULL)
		statement->plans[size_class] = prepare(statement, environment, false);
	if (statement->calls_for_items && call->range->is_alone)
		size_class = PLAN_ALONE;
	if (statement->plans[size_class] == NULL)
		statement->plans[size_class] = prepare(statement, environment, true);
	parameters = parameters_of(statement, call->values);
	guc_level = call->planned_without != NULL ? NewGUCNestLevel() : 0;
	if (call->planned_without != NULL)
		(void) set_config_option(call->planned_without, "off", PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_SAVE, true, 0, false);
	plan = GetCachedPlan(statement->plans[size_class], parameters, owner, environment);
	if (call->planned_without != NULL)
		AtEOXact_GUC(true, guc_level);
	processed = statement->calls_for_items ?
					execute_with_function(statement, plan->stmt_list, parameters, call) :
					execute_plans(statement, plan->stmt_list, parameters, environment, call);
	ReleaseCachedPlan(plan, owner);
	leave(&context);
	return processed;
}

/*
 * Runs it as a client's statement runs, so that it may commit.  The current memory
 * context must outlive transactions.
 */
void
statement_run_at_top_level(Statement *statement)
{
	ErrorContextCallback context;
	ParamListInfo parameters;
	CachedPlan *plan;
	Portal portal;

	enter(statement, &context);
	if (statement->plans[0] == NULL)
		statement->plans[0] = prepare(statement, NULL, false);
	parameters = parameters_of(statement, NULL);
	portal = CreateNewPortal();
	portal->visible = false;

	/* The portal takes over the reference, so nothing may fail in between. */
	plan = GetCachedPlan(statement->plans[0], parameters, NULL, NULL);
	PortalDefineQuery(portal, NULL, statement->text, statement->plans[0]->commandTag,
					  plan->stmt_list, plan);
	PortalStart(portal, parameters, 0, InvalidSnapshot);
	(void) PortalRun(portal, FETCH_ALL, true, None_Receiver, None_Receiver, NULL);
	PortalDrop(portal, false);
	leave(&context);
}
