/*
 * stored_rows.c
 *	  Reads and writes the tables result_block and held_item.
 *
 * A block fills a page, so a result has very many.  They are added and read without SQL,
 * which would copy each of them three more times.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/hio.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "executor/executor.h"
#include "storage/freespace.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/stored_rows.h"
#include "catalog/zero_pages.h"
#include "compat.h"

/* The table grows by so many pages at once, and the WAL writer is woken as often. */
#define PAGES_AT_ONCE 64

/* The columns of result_block.  The first two are its key. */
enum
{
	COLUMN_RUN = 1,
	COLUMN_NUMBER,
	COLUMN_IMAGES,
};

struct BlockStream
{
	int64 run_id;
	int64 number; /* of the next block */
	Relation table;

	/* For adding */
	BulkInsertState bulk;
	ResultRelInfo *indexes; /* more than one during a REINDEX CONCURRENTLY */
	EState *estate;
	TupleTableSlot *slot;
	BlockNumber next_page; /* of those that it has added to the table */
	int pages_left;

	/* For reading */
	Relation index;
	SysScanDesc scan;
};

static Oid
our_relation(const char *name)
{
	return get_relname_relid(name, get_namespace_oid("batch_catalog", false));
}

static BlockStream *
begin_stream(int64 run_id, int64 first, LOCKMODE lock)
{
	BlockStream *stream = palloc(sizeof(BlockStream));

	*stream = (BlockStream){run_id, first, table_open(our_relation("result_block"), lock)};
	return stream;
}

BlockStream *
stored_rows_begin_adding(int64 run_id)
{
	BlockStream *stream = begin_stream(run_id, 0, RowExclusiveLock);

	stream->bulk = GetBulkInsertState();
	stream->indexes = CatalogOpenIndexes(stream->table);
	stream->estate = CreateExecutorState();
	stream->slot = MakeSingleTupleTableSlot(RelationGetDescr(stream->table), &TTSOpsHeapTuple);
	return stream;
}

/* That is only a hint: core still checks the page, which anyone may have used meanwhile. */
static void
offer_new_page(BlockStream *stream)
{
	if (stream->pages_left == 0)
	{
		if (GetPageWithFreeSpace(stream->table, MaxHeapTupleSize) != InvalidBlockNumber)
			return;
		stream->pages_left = (int) Min(stream->number / 2 + 1, PAGES_AT_ONCE);
		stream->next_page = zero_pages_add(stream->table, &stream->pages_left,
										   stream->bulk->strategy);
	}
	ReleaseBulkInsertStatePin(stream->bulk);
	RelationSetTargetBlock(stream->table, stream->next_page++);
	stream->pages_left--;
}

/* One that is larger than a page needs a snapshot, for the TOAST table. */
void
stored_rows_add_block(BlockStream *stream, StringInfo images)
{
	Datum values[] = {Int64GetDatum(stream->run_id), Int64GetDatum(stream->number++),
					  arg_bytes(images).value};
	bool nulls[lengthof(values)] = {0};
	HeapTuple row = heap_form_tuple(RelationGetDescr(stream->table), values, nulls);

	if (!CORE_EXTENDS_IN_BULK && images->len > BLCKSZ / 2 && images->len <= STORED_BLOCK_BYTES)
		offer_new_page(stream);
	heap_insert(stream->table, row, GetCurrentCommandId(true), 0, stream->bulk);
	(void) ExecInsertIndexTuples(stream->indexes, ExecStoreHeapTuple(row, stream->slot, false),
								 stream->estate, false, false, NULL, NIL, false);
	if (stream->number % PAGES_AT_ONCE == 0)
		XLogSetAsyncXactLSN(XactLastRecEnd);
}

BlockStream *
stored_rows_begin_reading(int64 run_id, int64 first)
{
	BlockStream *stream = begin_stream(run_id, first, AccessShareLock);
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], COLUMN_RUN, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(run_id));
	ScanKeyInit(&keys[1], COLUMN_NUMBER, BTGreaterEqualStrategyNumber, F_INT8GE,
				Int64GetDatum(first));
	stream->index = index_open(our_relation("result_block_pkey"), AccessShareLock);
	PushActiveSnapshot(GetLatestSnapshot());
	stream->scan = systable_beginscan_ordered(stream->table, stream->index, GetActiveSnapshot(),
											  lengthof(keys), keys);
	return stream;
}

/* Copies it into the arena.  There must be one. */
void
stored_rows_next_block(BlockStream *stream, Arena *arena, StringInfo images)
{
	HeapTuple row = systable_getnext_ordered(stream->scan, ForwardScanDirection);
	Datum values[COLUMN_IMAGES];
	bool nulls[COLUMN_IMAGES];
	bytea *bytes;

	if (row != NULL)
		heap_deform_tuple(row, RelationGetDescr(stream->table), values, nulls);
	if (row == NULL || DatumGetInt64(values[COLUMN_NUMBER - 1]) != stream->number++)
		ereport(ERROR,
				errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("some of the rows that the step has stored are missing"));
	bytes = DatumGetByteaPP(values[COLUMN_IMAGES - 1]);
	*images = (StringInfoData){.len = (int) VARSIZE_ANY_EXHDR(bytes)};
	images->data = memcpy(arena_alloc(arena, images->len), VARDATA_ANY(bytes), images->len);
}

void
stored_rows_end(BlockStream *stream)
{
	if (stream->scan != NULL)
	{
		systable_endscan_ordered(stream->scan);
		PopActiveSnapshot();
		index_close(stream->index, NoLock);
	}
	else
	{
		ExecDropSingleTupleTableSlot(stream->slot);
		FreeExecutorState(stream->estate);
		CatalogCloseIndexes(stream->indexes);
		FreeBulkInsertState(stream->bulk);
	}
	table_close(stream->table, NoLock);
}

void
stored_rows_delete_blocks(int64 run_id, int64 first, int64 end)
{
	QUERY_ROW("DELETE FROM batch_catalog.result_block"
			  " WHERE step_run_id = $1 AND number >= $2 AND number < $3",
			  arg_int64(run_id), arg_int64(first), arg_int64(end));
}

/* The ids are those of the items' rows in skipped_item; the images are an array. */
void
stored_rows_hold(int64 run_id, const char *columns, const int64 *ids, StringInfo images, int count)
{
	Datum *values = palloc(sizeof(Datum) * count);

	for (int i = 0; i < count; i++)
		values[i] = arg_bytes(&images[i]).value;
	QUERY_ROW("INSERT INTO batch_catalog.held_item SELECT $1, unnest($2), $3, unnest($4)",
			  arg_int64(run_id), arg_int64_array(ids, count), arg_text(columns),
			  arg_array(BYTEAOID, values, NULL, count));
}

/* An item whose record has been corrected in its file is read from there instead. */
#define HELD_ITEMS(comparison, order) \
	"SELECT * FROM (" \
	"    SELECT h.id, h.columns, h.image, k.source, k.line, k.raw," \
	"           sum(length(h.image)) OVER w - length(h.image) AS bytes_before" \
	"      FROM batch_catalog.held_item h JOIN batch_catalog.skipped_item k USING (id)" \
	"     WHERE h.step_run_id = $1 AND h.id " comparison " $2 AND k.replayed_by IS NULL" \
	"    WINDOW w AS (ORDER BY h.id " order " ROWS UNBOUNDED PRECEDING)" \
	"     ORDER BY h.id " order " LIMIT $3) held" \
	" WHERE bytes_before < $4"

/* Returns the next ones, as a list of HeldItem. */
List *
stored_rows_held(int64 run_id, int64 after_id, bool backwards, int limit, Size bytes)
{
	List *items = NIL;
	ListCell *cell;

	foreach(cell, QUERY_ROWS(backwards ? HELD_ITEMS("<", "DESC") : HELD_ITEMS(">", "ASC"),
							 arg_int64(run_id), arg_int64(after_id), arg_int64(limit),
							 arg_int64((int64) bytes)))
	{
		Row *row = lfirst(cell);
		HeldItem *item = palloc(sizeof(HeldItem));

		*item = (HeldItem){row_int64(row, "id"),	row_text(row, "columns"), {0},
						   row_text(row, "source"), row_int64(row, "line"),	  row_text(row, "raw")};
		initStringInfo(&item->image);
		row_append_bytes(row, "image", &item->image);
		items = lappend(items, item);
	}
	return items;
}

/* Each item has been written or, if its skipped id is not 0, skipped after all. */
void
stored_rows_settle_held(const int64 *ids, const int64 *skipped_ids, int count, int64 execution_id)
{
	QUERY_ROW("SELECT batch_catalog.settle_held($1, $2, $3)", arg_int64_array(ids, count),
			  arg_int64_array(skipped_ids, count), arg_int64(execution_id));
}

/* For an instance that will not run again */
void
stored_rows_forget(int64 instance_id)
{
	QUERY_ROW("SELECT batch_catalog.forget_stored_rows($1)", arg_int64(instance_id));
}
