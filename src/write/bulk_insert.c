/*
 * bulk_insert.c
 *	  Stores the rows of a planned INSERT a page at a time.
 *
 * We stand between the ModifyTable node and its input.  A row whose table
 * allows it never reaches that node: it is checked, buffered, and stored with
 * table_multi_insert().  Any other row is passed on, once the buffer has been
 * flushed, for core to insert as usual.  Core also still fires the statement's
 * triggers.  AFTER triggers follow the order of the rows; for most index
 * entries, see index_batch.c.
 *
 * A table does not allow it if something could notice that earlier rows are
 * still in the buffer: a BEFORE row trigger, or a volatile function in a
 * default, a constraint, a policy or a trigger's WHEN.
 *
 * With ON CONFLICT, only rows whose keys seem new are buffered.  If one is not,
 * its index refuses it, and the engine runs it alone on the ordinary path.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/hio.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "rewrite/rewriteHandler.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "compat.h"
#include "exec/items_scan.h"
#include "exec/table_ref.h"
#include "ipc/turns.h"
#include "ipc/wal_writer.h"
#include "value/tuple.h"
#include "write/bulk_insert.h"
#include "write/foreign_batch.h"
#include "write/index_batch.h"
#include "write/insert_row.h"
#include "write/key_probe.h"
#include "write/new_pages.h"
#include "write/sight.h"

/* Small enough to stay in the processor's cache until it is flushed */
#define BUFFER_ROWS 4000
#define BUFFER_BYTES ((Size) 256 * 1024)

/* A signal costs as much as storing a hundred rows. */
#define WAL_BYTES_PER_WAKE ((XLogRecPtr) 512 * 1024)

/* Fewer gain nothing from an IndexBatch, unless it keeps them behind another worker's. */
#define BATCH_ITEMS 256

/* A statement may have any number of rows, and memory must not follow that. */
#define BATCH_BYTES ((Size) 20 * 1024 * 1024)

/* A table that this statement has sent rows to */
typedef struct Leaf
{
	ResultRelInfo *target; /* the hash key */
	bool allows_bulk;
	TupleLayout *layout;
	TupleTableSlot *slot; /* for index entries and triggers, if it has any */
	List *batches;		  /* of IndexBatch */
	int first_row;		  /* its rows in the buffer, as a linked list */
	int last_row;

	bool has_checks;
	List *required; /* columns, if it has no other checks */

	/* With ON CONFLICT */
	List *arbiters;	   /* of KeyProbe */
	bool may_overtake; /* a row that exists can go to core ahead of the buffer, unnoticed */
} Leaf;

typedef struct BufferedRow
{
	HeapTupleTableSlot slot;
	HeapTupleData tuple;
	Leaf *leaf;
	int item;
	int next_row;
} BufferedRow;

struct BulkInsert
{
	MemoryContext context;
	BufferAccessStrategy ring; /* one for the step, to spare the buffer cache */
	BufferedRow *rows;
	int slots_made; /* in the first rows */
	TupleTableSlot **slots;
	Arena arena;
	XLogRecPtr announced; /* to the WAL writer */

	/* Of the current statement */
	ItemRange *range;
	ModifyTableState *insert;
	ExecProcNodeMtd read_input;
	ItemsScan *items; /* if they are the input, and its rows go to one table */
	bool allows_bulk;
	OnConflictAction on_conflict;
	KeySet *keys;
	List *probes;
	List *batches; /* of all the leaves */
	Leaf only_leaf;
	HTAB *partitions;
	Leaf *last_leaf;
	int count;
	bool has_more_to_do; /* some leaf has indexes or triggers */
	bool has_unindexed;	 /* rows, whose entries are in the batches */
};

/* An executor node's function takes no argument of ours. */
static BulkInsert *running;

static void
init_leaf(BulkInsert *bulk, Leaf *leaf, ResultRelInfo *target)
{
	EState *estate = bulk->insert->ps.state;

	*leaf = (Leaf){target,
				   bulk->allows_bulk && sight_of_table(target) < SEES_EARLIER_ROWS,
				   tuple_layout_create(RelationGetDescr(target->ri_RelationDesc)),
				   NULL,
				   NIL,
				   -1};
	leaf->has_checks = insert_row_has_checks(target, &leaf->required);
	if (bulk->allows_bulk)
		foreign_batch_enable(target);
	if (leaf->allows_bulk && bulk->on_conflict == ONCONFLICT_NONE &&
		(bulk->range->end - bulk->range->first >= BATCH_ITEMS || turn_is_ahead()))
		leaf->batches = index_batch_begin(target);
	index_batch_hide(leaf->batches, true);
	bulk->batches = list_concat(bulk->batches, leaf->batches);
	if (leaf->allows_bulk &&
		(target->ri_NumIndices > list_length(leaf->batches) || target->ri_TrigDesc != NULL))
		leaf->slot = ExecInitExtraTupleSlot(estate, RelationGetDescr(target->ri_RelationDesc),
											&TTSOpsHeapTuple);
	bulk->has_more_to_do |= leaf->slot != NULL || leaf->batches != NIL;
	if (bulk->on_conflict != ONCONFLICT_NONE)
	{
		bool are_all;

		leaf->arbiters = key_probe_begin_arbiters(target, estate, &are_all, &leaf->may_overtake);
		leaf->allows_bulk &= are_all;
		leaf->may_overtake &= leaf->allows_bulk &&
							  !table_ref_has_own_triggers(target->ri_RelationDesc);
		bulk->probes = list_concat(bulk->probes, leaf->arbiters);
	}
}

static Leaf *
find_leaf(BulkInsert *bulk, ResultRelInfo *target)
{
	bool found = false;

	if (likely(bulk->last_leaf != NULL && bulk->last_leaf->target == target))
		return bulk->last_leaf;
	bulk->last_leaf = bulk->partitions == NULL ?
						  &bulk->only_leaf :
						  hash_search(bulk->partitions, &target, HASH_ENTER, &found);
	if (!found)
		init_leaf(bulk, bulk->last_leaf, target);
	return bulk->last_leaf;
}

/* Stores the rows in the first so many slots. */
static void
store_slots(BulkInsert *bulk, Leaf *leaf, int count)
{
	BulkInsertState state = GetBulkInsertState();
	BufferAccessStrategy own_ring = state->strategy;

	leaf->first_row = -1;
	state->strategy = bulk->ring;
	new_pages_insert(leaf->target->ri_RelationDesc, bulk->slots, count,
					 bulk->insert->ps.state->es_output_cid, state);
	state->strategy = own_ring;
	FreeBulkInsertState(state);
}

static void
store_only_leaf(BulkInsert *bulk)
{
	for (int i = 0; i < bulk->count; i++)
		bulk->slots[i] = &bulk->rows[i].slot.base;
	store_slots(bulk, &bulk->only_leaf, bulk->count);
}

static void
store_partitions(BulkInsert *bulk)
{
	for (int first = 0; first < bulk->count; first++)
	{
		Leaf *leaf = bulk->rows[first].leaf;
		int count = 0;

		if (leaf->first_row != first)
			continue;
		for (int i = first; i >= 0; i = bulk->rows[i].next_row)
			bulk->slots[count++] = &bulk->rows[i].slot.base;
		store_slots(bulk, leaf, count);
	}
}

static void
index_and_trigger(BulkInsert *bulk, BufferedRow *row)
{
	EState *estate = bulk->insert->ps.state;
	ResultRelInfo *target = row->leaf->target;
	TupleTableSlot *slot = row->leaf->slot;
	List *rechecks = NIL;

	/* If the row was toasted, it was a copy that got its address. */
	row->tuple.t_self = row->slot.base.tts_tid;
	ExecStoreHeapTuple(&row->tuple, slot, false);
	slot->tts_tableOid = RelationGetRelid(target->ri_RelationDesc);

	if (target->ri_NumIndices > 0)
		rechecks = ExecInsertIndexTuples(target, slot, estate, false, false, NULL, NIL, false);
	if (target->ri_TrigDesc != NULL)
		ExecARInsertTriggers(estate, target, slot, rechecks, bulk->insert->mt_transition_capture);
	list_free(rechecks);
}

static void
flush(BulkInsert *bulk)
{
	EState *estate = bulk->insert->ps.state;
	MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(estate));
	int current = bulk->range->current;

	bulk->range->current = -1;
	if (bulk->partitions == NULL)
		store_only_leaf(bulk);
	else
		store_partitions(bulk);
	MemoryContextSwitchTo(caller);

	for (int i = 0; bulk->has_more_to_do && i < bulk->count; i++)
	{
		const List *batches = bulk->rows[i].leaf->batches;

		for (int n = 0; n < list_length(batches); n++)
			index_batch_set_address(list_nth(batches, n), &bulk->rows[i].slot.base.tts_tid);
		if (bulk->rows[i].leaf->slot == NULL)
			continue;
		CHECK_FOR_INTERRUPTS();
		ResetPerTupleExprContext(estate);
		bulk->range->current = bulk->rows[i].item;
		index_and_trigger(bulk, &bulk->rows[i]);
	}
	bulk->range->current = current;
	estate->es_processed += bulk->count;
	bulk->count = 0;
	arena_reset(&bulk->arena);
}

/*
 * The slot only carries the tuple to heap_multi_insert().  Its flag says that it
 * owns the tuple, which spares a copy; it is never cleared, so never frees it.
 */
static pg_attribute_always_inline void
buffer_row(BulkInsert *bulk, Leaf *leaf, Datum *values, bool *nulls)
{
	int index = bulk->count++;
	BufferedRow *row = &bulk->rows[index];

	tuple_form(&row->tuple, leaf->layout, values, nulls, &bulk->arena);
	if (index == bulk->slots_made)
	{
		HeapTupleTableSlot slot = {
			.base = {.type = T_TupleTableSlot,
					 .tts_flags = TTS_FLAG_SHOULDFREE,
					 .tts_ops = &TTSOpsHeapTuple},
			.tuple = &row->tuple,
		};

		memcpy(&row->slot, &slot, sizeof(slot));
		bulk->slots_made++;
	}

	for (int n = 0; n < list_length(leaf->batches); n++)
		index_batch_add(list_nth(leaf->batches, n), values, nulls, bulk->range->current);
	bulk->has_unindexed |= leaf->batches != NIL;
	row->leaf = leaf;
	row->item = bulk->range->current;
	row->next_row = -1;
	if (leaf->first_row < 0)
		leaf->first_row = index;
	else
		bulk->rows[leaf->last_row].next_row = index;
	leaf->last_row = index;
}

static KeyForecast
forecast(BulkInsert *bulk, Leaf *leaf, TupleTableSlot *row)
{
	KeyForecast worst = KEY_IS_NEW;
	ListCell *cell;

	foreach(cell, leaf->arbiters)
	{
		KeyForecast one = key_probe_forecast(lfirst(cell), row, bulk->insert->ps.state, bulk->keys);

		worst = Max(worst, one);
	}
	return worst;
}

static void
flush_batches(BulkInsert *bulk)
{
	int current = bulk->range->current;

	if (!bulk->has_unindexed)
		return;
	bulk->has_unindexed = false;
	index_batch_insert(bulk->batches, bulk->range,
					   GetPerTupleMemoryContext(bulk->insert->ps.state));
	bulk->range->current = current;
}

static TupleTableSlot *
end_input(BulkInsert *bulk)
{
	ListCell *cell;

	foreach(cell, bulk->probes)
		key_probe_end(lfirst(cell));
	bulk->probes = NIL;
	return NULL;
}

static inline void
flush_if_full(BulkInsert *bulk)
{
	if (likely(bulk->count < BUFFER_ROWS && bulk->arena.size < BUFFER_BYTES))
		return;
	flush(bulk);
	if (index_batch_bytes(bulk->batches) >= BATCH_BYTES)
		flush_batches(bulk);
	wal_writer_wake(&bulk->announced, WAL_BYTES_PER_WAKE);
}

static inline bool
needs_check(const Leaf *leaf, const bool *nulls)
{
	bool needs = leaf->has_checks;

	for (int i = 0; i < list_length(leaf->required); i++)
		needs |= nulls[list_nth_int(leaf->required, i)];
	return needs;
}

/* Takes the next items past the executor, for as long as that would only hand them on. */
static void
buffer_items(BulkInsert *bulk, Leaf *leaf)
{
	ItemRange *range = bulk->range;
	ItemsScan *scan = bulk->items;

	while (scan->next < range->end && range_includes(range, scan->next) &&
		   !needs_check(leaf, items_nulls(range->items, scan->next)))
	{
		range->current = scan->next++;
		buffer_row(bulk, leaf, items_values(range->items, range->current),
				   items_nulls(range->items, range->current));
		flush_if_full(bulk);
	}
}

/* Stands in for the INSERT's input, and returns only the rows left to core. */
static TupleTableSlot *
intercept_rows(PlanState *input)
{
	BulkInsert *bulk = running;
	TupleTableSlot *slot;

	while (slot = bulk->read_input(input), !TupIsNull(slot))
	{
		TupleTableSlot *row = slot;
		Leaf *leaf = bulk->last_leaf == &bulk->only_leaf ?
						 bulk->last_leaf :
						 find_leaf(bulk, insert_row_route(bulk->insert, &row));
		KeyForecast key;

		slot_getallattrs(row);
		if (leaf->allows_bulk && needs_check(leaf, row->tts_isnull))
			insert_row_check(bulk->insert, leaf->target, row);
		key = forecast(bulk, leaf, row);
		if (key == KEY_REPEATS && bulk->on_conflict == ONCONFLICT_UPDATE &&
			bulk->range->current > bulk->range->first)
		{
			bulk->range->end = bulk->range->current;
			slot = NULL;
		}
		if (key == KEY_MAY_EXIST && leaf->may_overtake)
			return slot;
		if (key != KEY_IS_NEW || !leaf->allows_bulk)
			break;

		buffer_row(bulk, leaf, row->tts_values, row->tts_isnull);
		flush_if_full(bulk);
		if (bulk->items != NULL)
			buffer_items(bulk, leaf);
		ResetPerTupleExprContext(bulk->insert->ps.state);
	}
	if (bulk->count > 0)
		flush(bulk);
	flush_batches(bulk);
	return TupIsNull(slot) ? end_input(bulk) : slot;
}

/* Is it an INSERT whose input calls nothing that could see its rows?  Needs a snapshot. */
bool
bulk_insert_suits(Statement *statement)
{
	List *queries = QueryRewrite(statement_analyze(statement));
	Query *query = list_length(queries) == 1 ? linitial(queries) : NULL;

	return query != NULL && query->commandType == CMD_INSERT && query->onConflict == NULL &&
		   sight_of_expression((Node *) query) < SEES_EARLIER_ROWS;
}

/* A WITH query that changes another table fires that one's triggers among our rows. */
static bool
fires_other_triggers(const ModifyTableState *insert)
{
	ListCell *cell;

	foreach(cell, insert->ps.state->es_opened_result_relations)
	{
		ResultRelInfo *target = lfirst(cell);

		if (target != insert->resultRelInfo && table_ref_has_own_triggers(target->ri_RelationDesc))
			return true;
	}
	return false;
}

/*
 * Takes over the started plan, if it is an INSERT that allows that.  One that
 * updates on conflict ends before a repeated key, and the range's end says where.
 */
void
bulk_insert_attach(BulkInsert *bulk, QueryDesc *query, ItemRange *range, BulkInput kind)
{
	ModifyTableState *insert = insert_row_node(query);
	PlanState *input;

	if (insert == NULL || (kind == BULK_OF_ITEMS && !insert_row_reads_items(query)) ||
		fires_other_triggers(insert))
		return;
	input = outerPlanState(insert);
	bulk->on_conflict = insert_row_on_conflict(insert);
	bulk->allows_bulk = (kind == BULK_OF_ANY_PLAN ||
						 sight_of_expression((Node *) input->plan->targetlist) <
							 SEES_EARLIER_ROWS) &&
						sight_of_expression((Node *) insert->resultRelInfo->ri_WithCheckOptions) <
							SEES_EARLIER_ROWS;
	if (!bulk->allows_bulk && bulk->on_conflict != ONCONFLICT_UPDATE)
		return;

	bulk->partitions = NULL;
	if (insert->mt_partition_tuple_routing != NULL)
	{
		HASHCTL control = {.keysize = sizeof(ResultRelInfo *),
						   .entrysize = sizeof(Leaf),
						   .hcxt = query->estate->es_query_cxt};

		/* A transition table would need each row in the root's layout as well. */
		if (insert->mt_transition_capture != NULL)
			return;
		bulk->partitions = hash_create("batch partitions", 16, &control,
									   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	if (bulk->rows == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(bulk->context);

		bulk->rows = palloc(sizeof(BufferedRow) * BUFFER_ROWS);
		bulk->slots = palloc(sizeof(TupleTableSlot *) * BUFFER_ROWS);
		bulk->ring = GetAccessStrategy(BAS_BULKWRITE);
		MemoryContextSwitchTo(caller);
	}
	bulk->insert = insert;
	bulk->range = range;
	bulk->keys = bulk->on_conflict != ONCONFLICT_NONE ? key_set_create(64) : NULL;
	bulk->probes = bulk->batches = NIL;
	bulk->has_more_to_do = bulk->has_unindexed = false;
	bulk->last_leaf = NULL;
	bulk->count = 0;
	arena_reset(&bulk->arena);
	bulk->items = bulk->partitions == NULL && bulk->on_conflict == ONCONFLICT_NONE ?
					  items_scan_of(input) :
					  NULL;
	bulk->read_input = input->ExecProcNodeReal;
	ExecSetExecProcNode(input, intercept_rows);
	running = bulk;
}

BulkInsert *
bulk_insert_create(void)
{
	BulkInsert *bulk = palloc0(sizeof(BulkInsert));

	bulk->context = CurrentMemoryContext;
	arena_init(&bulk->arena);
	return bulk;
}
