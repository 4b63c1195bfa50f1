/*
 * pending_rows.c
 *	  Makes text in memory roll back with the transaction, as rows in a table do.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "write/pending_rows.h"

/* Where a subtransaction's rows begin */
typedef struct Mark
{
	SubTransactionId subxact;
	int count;
} Mark;

/* Every subtransaction that began after this one lies within it. */
static void
roll_back(PendingRows *rows, SubTransactionId subxact)
{
	while (rows->marks != NIL && ((Mark *) llast(rows->marks))->subxact >= subxact)
	{
		rows->count = ((Mark *) llast(rows->marks))->count;
		rows->text.len = pending_rows_start(rows, rows->count);
		pfree(llast(rows->marks));
		rows->marks = list_delete_last(rows->marks);
	}
}

void
pending_rows_clear(PendingRows *rows)
{
	roll_back(rows, InvalidSubTransactionId);
}

static void
on_subxact(SubXactEvent event, SubTransactionId subxact, SubTransactionId parent, void *rows)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		roll_back(rows, subxact);
}

static void
on_xact(XactEvent event, void *rows)
{
	if (event == XACT_EVENT_ABORT)
		pending_rows_clear(rows);
}

static void
unregister(void *rows)
{
	UnregisterXactCallback(on_xact, rows);
	UnregisterSubXactCallback(on_subxact, rows);
}

PendingRows *
pending_rows_create(void)
{
	PendingRows *rows = palloc(sizeof(PendingRows));

	*rows = (PendingRows){.ends = palloc(1),
						  .context = CurrentMemoryContext,
						  .cleanup = {unregister, rows}};
	initStringInfo(&rows->text);
	MemoryContextRegisterResetCallback(rows->context, &rows->cleanup);
	RegisterXactCallback(on_xact, rows);
	RegisterSubXactCallback(on_subxact, rows);
	return rows;
}

void
pending_rows_begin(PendingRows *rows, int count)
{
	MemoryContext caller = MemoryContextSwitchTo(rows->context);
	Mark *mark = palloc(sizeof(Mark));

	*mark = (Mark){GetCurrentSubTransactionId(), rows->count};
	rows->marks = lappend(rows->marks, mark);
	if (count > rows->capacity - rows->count)
	{
		rows->ends = repalloc_huge(rows->ends, sizeof(int) * 2 * ((Size) rows->count + count));
		rows->capacity = (int) Min(2 * ((int64) rows->count + count), PG_INT32_MAX);
	}
	MemoryContextSwitchTo(caller);
}
