/*
 * tasklet.c
 *	  The step that runs SQL statements.
 *
 * They share one chunk, which may be repeated.  With transaction => false each is a
 * chunk of its own, and nothing ties its work to the checkpoint.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "engine/attempt.h"
#include "engine/step_kinds.h"
#include "engine/tolerate.h"
#include "value/json.h"

typedef struct Tasklet
{
	StepBody base;
	List *statements;
	bool repeats;

	/* With transaction => false */
	int done; /* statements, by this execution or an earlier one */
	int next;
	MemoryContext context;
} Tasklet;

/* What the last statement of a repeated tasklet has returned */
typedef struct Answer
{
	int64 rows;
	bool is_no;
} Answer;

static void
check_tasklet(StepBody *body, bool follows_tasklet)
{
	ListCell *cell;

	foreach(cell, ((Tasklet *) body)->statements)
		tolerate_statement(lfirst(cell), follows_tasklet || foreach_current_index(cell) > 0);
}

static bool
note_answer(TupleTableSlot *row, void *argument)
{
	Answer *answer = argument;
	Oid type = row->tts_tupleDescriptor->natts == 1 ?
				   TupleDescAttr(row->tts_tupleDescriptor, 0)->atttypid :
				   InvalidOid;
	bool isnull = false;
	Datum value = OidIsValid(type) ? slot_getattr(row, 1, &isnull) : 0;

	if (type == VOIDOID)
		ereport(ERROR,
				errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("the last statement of a repeated tasklet returns void"),
				errhint("Have it return false once there is nothing left to do."));
	answer->is_no = ++answer->rows == 1 && (isnull || (type == BOOLOID && !DatumGetBool(value)) ||
											(type == INT2OID && DatumGetInt16(value) == 0) ||
											(type == INT4OID && DatumGetInt32(value) == 0) ||
											(type == INT8OID && DatumGetInt64(value) == 0));
	return true;
}

/* Returns true if the tasklet is to run again. */
static bool
run_and_ask(Statement *statement, StepRun *run)
{
	Node *tree = statement_tree(statement);
	Answer answer = {0};

	if (IsA(tree, SelectStmt) || IsA(tree, CallStmt))
	{
		(void) statement_run(statement,
							 &(StatementCall){.on_row = note_answer, .argument = &answer});
		run->paced_rows = answer.rows;
	}
	else
	{
		run->paced_rows = (int64) statement_run(statement, &(StatementCall){0});
		run->record.counts.read += run->paced_rows;
		run->record.counts.written += run->paced_rows;
	}
	return run->paced_rows > 0 && !answer.is_no;
}

/* Each statement is planned only when its turn comes, as it may need the last one's work. */
static bool
run_tasklet(StepBody *body, StepRun *run)
{
	Tasklet *tasklet = (Tasklet *) body;
	TimestampTz start = GetCurrentTimestamp();
	bool again = false;
	ListCell *cell;

	listeners_fire(run->listeners, EVENT_BEFORE_CHUNK, (EventDetail){0});
	foreach(cell, tasklet->statements)
	{
		if (tasklet->repeats && cell == list_tail(tasklet->statements))
			again = run_and_ask(lfirst(cell), run);
		else
			(void) statement_run(lfirst(cell), &(StatementCall){0});
	}
	attempt_fire_deferred();
	run->record.counts.usecs[PHASE_PROCESS] += GetCurrentTimestamp() - start;
	run->record.counts.commits++;
	return !again;
}

/* Statements stand as done only up to the first that has been edited. */
static void
open_unbound(StepBody *body, StepRun *run)
{
	Tasklet *tasklet = (Tasklet *) body;
	ListCell *done;
	ListCell *statement;

	forboth(done, json_get_texts(run->record.reader_state, "done"), statement, tasklet->statements)
	{
		if (strcmp(lfirst(done), statement_text(lfirst(statement))) != 0)
			break;
		tasklet->done++;
	}
}

/* settle_death() knows the key "unbound". */
static Jsonb *
unbound_state(const Tasklet *tasklet, int done)
{
	JsonbParseState *state = json_begin();
	List *texts = NIL;

	for (int i = 0; i < done; i++)
		texts = lappend(texts, statement_text(list_nth(tasklet->statements, i)));
	json_add_texts(state, "done", texts);
	json_add_datum(state, "unbound", BoolGetDatum(true), false, BOOLOID);
	return json_end(state);
}

/* Of the statements that are done, those that set up the session are run again. */
static bool
run_unbound(StepBody *body, StepRun *run)
{
	Tasklet *tasklet = (Tasklet *) body;
	Statement *statement = list_nth(tasklet->statements, tasklet->next);
	TimestampTz start = GetCurrentTimestamp();

	MemoryContextReset(tasklet->context);
	MemoryContextSwitchTo(tasklet->context);
	if (tasklet->next >= tasklet->done || IsA(statement_tree(statement), VariableSetStmt))
	{
		run->record.reader_state = unbound_state(tasklet, tasklet->done);
		listeners_fire(run->listeners, EVENT_BEFORE_CHUNK, (EventDetail){0});
		steps_save(&run->record, NULL);
		attempt_commit_so_far();
		statement_run_at_top_level(statement);
		MemoryContextSwitchTo(tasklet->context);
		attempt_commit_so_far();
		run->record.counts.commits++;
	}
	run->record.reader_state = unbound_state(tasklet, Max(tasklet->done, tasklet->next + 1));
	run->record.counts.usecs[PHASE_PROCESS] += GetCurrentTimestamp() - start;
	return tasklet->next + 1 == list_length(tasklet->statements);
}

static bool
end_unbound(StepBody *body, StepRun *run, const ErrorData *error)
{
	Tasklet *tasklet = (Tasklet *) body;

	tasklet->next += error == NULL;
	tasklet->done = Max(tasklet->done, tasklet->next);
	return false;
}

static void
require_repeatable(const Tasklet *tasklet, bool in_transaction)
{
	Node *last = tasklet->statements != NIL ? statement_tree(llast(tasklet->statements)) : NULL;

	if (!in_transaction)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a tasklet cannot have both repeat and transaction => false"));
	if (last == NULL || (!statement_is_query(last) && !IsA(last, CallStmt)))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the last statement of a repeated tasklet must change or return rows"),
				errdetail("The tasklet runs until that statement touches no row, or returns false."));
}

StepBody *
tasklet_create(Jsonb *definition, const Bindings *bindings)
{
	Tasklet *tasklet = palloc0(sizeof(Tasklet));
	char *command = json_get_text(definition, "command");
	bool in_transaction = json_get_bool(definition, "transaction", true);

	if (command == NULL)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("command must not be null"));
	tasklet->statements = statement_parse_all(command, "tasklet", bindings);
	tasklet->repeats = json_get_bool(definition, "repeat", false);
	if (tasklet->repeats)
		require_repeatable(tasklet, in_transaction);

	tasklet->base = (StepBody){.check = check_tasklet, .run_chunk = run_tasklet};
	if (!in_transaction && tasklet->statements != NIL && !attempt_is_test())
	{
		tasklet->base = (StepBody){check_tasklet, open_unbound, run_unbound, end_unbound};
		tasklet->context = AllocSetContextCreate(CurrentMemoryContext, "batch tasklet",
												 ALLOCSET_DEFAULT_SIZES);
	}
	return &tasklet->base;
}
