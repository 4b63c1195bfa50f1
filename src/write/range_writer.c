/*
 * range_writer.c
 *	  Runs an UPDATE or a DELETE from the first of some keys to the last.
 *
 * The engine sizes a chunk by its keys, and cannot know that after a stretch in
 * which few rows matched, all of them will.  So the rows are counted as they go.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "executor/executor.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "exec/key_range.h"
#include "ipc/wal_writer.h"
#include "read/page_fetch.h"
#include "write/bulk_insert.h"
#include "write/range_writer.h"

#define WAL_BYTES_PER_WAKE ((XLogRecPtr) 256 * 1024)

typedef struct RangeWriter
{
	Writer base;
	Statement *plain;
	Statement *ranged;
	RangeVar *table;
	RangeStatement *statement;
	BulkInsert *bulk; /* or NULL */
	MemoryContext context;

	/* Of the current range */
	ItemRange *range;
	ExecProcNodeMtd next_row;
	int64 rows;
	XLogRecPtr announced; /* to the WAL writer */
	bool changes_in_with; /* so that the statement's own count is of something else */
} RangeWriter;

/* An executor node's function takes no argument of ours. */
static RangeWriter *running;

static TupleTableSlot *
count_row(PlanState *node)
{
	RangeWriter *writer = running;
	TupleTableSlot *row = writer->next_row(node);

	if (TupIsNull(row))
		return row;
	wal_writer_wake(&writer->announced, WAL_BYTES_PER_WAKE);
	if (unlikely(++writer->rows == writer->base.change_budget))
	{
		writer->base.is_over_budget = true;
		chunk_redo();
	}
	return row;
}

static bool
updates_or_deletes(const PlanState *node)
{
	return IsA(node, ModifyTableState) && ((ModifyTableState *) node)->operation != CMD_INSERT;
}

/* Counts what goes into the change or, in a WITH query, what it returns. */
static void
watch_plan(QueryDesc *query, void *argument)
{
	RangeWriter *writer = argument;
	PlanState *change = updates_or_deletes(query->planstate) ? query->planstate : NULL;
	ListCell *cell;

	foreach(cell, query->estate->es_auxmodifytables)
	{
		if (updates_or_deletes(lfirst(cell)))
		{
			change = lfirst(cell);
			writer->changes_in_with = true;
		}
	}
	if (change != NULL)
	{
		PlanState *node = change != query->planstate &&
								  ((ModifyTable *) change->plan)->returningLists != NIL ?
							  change :
							  outerPlanState(change);

		page_fetch_for_change(outerPlanState(change));
		running = writer;
		writer->next_row = node->ExecProcNodeReal;
		ExecSetExecProcNode(node, count_row);
	}
	if (writer->bulk != NULL && !writer->range->is_alone)
		bulk_insert_attach(writer->bulk, query, writer->range, BULK_OF_ANY_PLAN);
}

static int64
write_range(Writer *base, ItemRange *range)
{
	RangeWriter *writer = (RangeWriter *) base;
	KeyRange keys = {key_of_item(range->items, range->first),
					 key_of_item(range->items, range->end - 1), true};
	int64 count;

	/*
	 * One for all the boxes, or a row that a trigger has moved to the next would be changed twice.
	 * A single box takes its own, after its locks: counted keys have locked no partition, and one
	 * that is rewritten meanwhile would seem empty.
	 */
	Snapshot snapshot = range->items->desc->natts > 1 || keys.upper.nulls[0] ?
							RegisterSnapshot(GetTransactionSnapshot()) :
							NULL;

	writer->range = range;
	writer->rows = 0;
	count = key_range_run(writer->statement, keys, ALL_ROWS,
						  &(StatementCall){NULL, watch_plan, NULL, writer, .snapshot = snapshot});
	UnregisterSnapshot(snapshot);
	return writer->changes_in_with ? writer->rows : count;
}

static void
set_key(Writer *base, TupleDesc desc, Bitmapset *untyped)
{
	RangeWriter *writer = (RangeWriter *) base;
	MemoryContext caller = MemoryContextSwitchTo(writer->context);
	RangeVar *table = writer->table;

	writer->statement = key_range_prepare(writer->ranged, key_create(columns_of_desc(desc)),
										  table->alias != NULL ? table->alias->aliasname :
																 table->relname);
	if (table->alias == NULL)
		key_range_set_schema(writer->statement, get_namespace_name(get_rel_namespace(
													RangeVarGetRelid(table, NoLock, false))));
	if (writer->bulk == NULL && bulk_insert_suits(writer->plain))
		writer->bulk = bulk_insert_create();
	MemoryContextSwitchTo(caller);
}

static List *
range_statements(Writer *base)
{
	return list_make1(((RangeWriter *) base)->plain);
}

Writer *
range_writer_create(Statement *plain, Statement *ranged, RangeVar *table)
{
	RangeWriter *writer = palloc(sizeof(RangeWriter));

	*writer = (RangeWriter){
		{.set_shape = set_key,
		 .statements = range_statements,
		 .write = write_range,
		 .changes_some = true},
		plain,
		ranged,
		table,
		.context = CurrentMemoryContext,
	};
	return &writer->base;
}
