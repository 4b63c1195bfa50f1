/*
 * checks.c
 *	  Gives a fault to each item that fails a check.
 *
 * A check is a query with one row for each item, in order, so an error in it
 * names its item without any search.  What a check writes is rolled back: it may
 * see an item more than once.
 */
#include "postgres.h"

#include "executor/tuptable.h"

#include "engine/checks.h"
#include "exec/item_wise.h"
#include "exec/statement.h"
#include "exec/subxact.h"

typedef struct Check
{
	const char *text;
	Statement *statement;
	Fault failure; /* to be copied */
} Check;

typedef struct CheckRun
{
	Check *check;
	Chunk *chunk;
	ItemRange range;
	int next; /* no earlier item awaits its row */
} CheckRun;

List *
checks_create(List *expressions, const Bindings *bindings)
{
	List *checks = NIL;
	ListCell *cell;

	foreach(cell, expressions)
	{
		Check *check = palloc(sizeof(Check));
		const char *text = lfirst(cell);
		ErrorData *error = fault_error(ERRCODE_CHECK_VIOLATION, psprintf("check failed: %s", text),
									   NULL, NULL);

		*check = (Check){text, statement_parse_check(text, bindings), {PHASE_PROCESS, error, true}};
		checks = lappend(checks, check);
	}
	return checks;
}

void
checks_check_parameter_names(List *checks)
{
	ListCell *cell;

	foreach(cell, checks)
		statement_check_parameter_names(((Check *) lfirst(cell))->statement);
}

/* Needs a snapshot. */
void
checks_prepare(List *checks, TupleDesc items, bool across_items)
{
	ListCell *cell;

	foreach(cell, checks)
	{
		Check *check = lfirst(cell);
		Query *query;
		const char *violation;

		statement_set_items(check->statement, items);
		query = statement_analyze(check->statement);
		violation = item_wise_violation(query, NIL);
		if (violation != NULL && (!across_items || query->hasAggs || query->hasWindowFuncs))
			ereport(ERROR,
					errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot use a check that %s", violation),
					errdetail("The result of \"%s\" would depend on the chunking.", check->text));
	}
}

List *
checks_statements(List *checks)
{
	List *statements = NIL;
	ListCell *cell;

	foreach(cell, checks)
		statements = lappend(statements, ((Check *) lfirst(cell))->statement);
	return statements;
}

static int
next_item(CheckRun *run)
{
	while (run->next < run->range.end && !range_includes(&run->range, run->next))
		run->next++;
	return run->next;
}

static bool
receive_verdict(TupleTableSlot *row, void *argument)
{
	CheckRun *run = argument;
	bool isnull;
	int item = next_item(run);

	if (DatumGetBool(slot_getattr(row, 1, &isnull)))
	{
		run->chunk->faults[item] = MemoryContextAlloc(run->chunk->context, sizeof(Fault));
		*run->chunk->faults[item] = run->check->failure;
	}
	run->next++;
	return true;
}

static void
check_rest(void *argument)
{
	CheckRun *run = argument;

	run->range.first = run->next;
	(void) statement_run(run->check->statement,
						 &(StatementCall){&run->range, NULL, receive_verdict, run});
}

/*
 * Returns NULL, or the error of the next item.  That is the first without a verdict,
 * except in a distributed plan, where it must be found by halving.
 */
static ErrorData *
check_until_error(CheckRun *run, int end, const FaultPolicy *policy)
{
	int stride = end - run->next;

	while (next_item(run) < end)
	{
		ErrorData *error;

		run->range.end = run->next + Min(stride, end - run->next);
		error = subxact_try(check_rest, run, SUBXACT_DISCARD);
		if (error != NULL &&
			(!policy_blames_item(policy, error) || next_item(run) == run->range.end))
			ReThrowError(error);
		if (error != NULL &&
			(!statement_is_distributed(run->check->statement) || run->range.end - run->next == 1))
		{
			run->range.end = end;
			return error;
		}
		if (error != NULL)
			stride = (run->range.end - run->next) / 2;
		else
			run->next = run->range.end;
		run->range.end = end;
	}
	return NULL;
}

/*
 * Returns how many of the chunk's records have been checked, which is all of them
 * unless errors abound.  The current memory context must be the chunk's.
 */
int
checks_run(List *checks, Chunk *chunk, const FaultPolicy *policy)
{
	int end = chunk->items.count;
	int errors = 0;
	ListCell *cell;

	foreach(cell, checks)
	{
		CheckRun run = {lfirst(cell), chunk, {&chunk->items, chunk->faults, 0, end}};
		ErrorData *error;

		while (next_item(&run) < end && (error = check_until_error(&run, end, policy)) != NULL)
		{
			chunk->faults[run.next++] = fault_create(PHASE_PROCESS, error);
			if (++errors >= CHUNK_MAX_FAULTS && !chunk_is_tied(chunk, run.next))
				end = run.next;
		}
	}

	/* Only now, as a check that is running must give a row for each item that it began with. */
	for (int i = 0; checks != NIL && chunk->ties == TIES_OF_GROUPS && i < end; i++)
	{
		if (chunk->faults[i] != NULL)
		{
			chunk_set_fault(chunk, i, chunk->faults[i]);
			i = chunk_group_end(chunk, i) - 1;
		}
	}
	return end;
}
