/*
 * result_blocks.c
 *	  Reads and writes the table result_block.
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
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "executor/executor.h"
#include "storage/freespace.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/query.h"
#include "catalog/result_blocks.h"
#include "catalog/zero_pages.h"
#include "compat.h"
#include "ipc/wal_writer.h"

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
	XLogRecPtr announced; /* to the WAL writer */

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
result_blocks_begin_adding(int64 run_id)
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
result_blocks_add(BlockStream *stream, StringInfo images)
{
	Datum values[] = {Int64GetDatum(stream->run_id), Int64GetDatum(stream->number++),
					  arg_bytes(images).value};
	bool nulls[lengthof(values)] = {0};
	HeapTuple row = heap_form_tuple(RelationGetDescr(stream->table), values, nulls);

	if (!CORE_EXTENDS_IN_BULK && images->len > BLCKSZ / 2 && images->len <= RESULT_BLOCK_BYTES)
		offer_new_page(stream);
	heap_insert(stream->table, row, GetCurrentCommandId(true), 0, stream->bulk);
	(void) ExecInsertIndexTuples(stream->indexes, ExecStoreHeapTuple(row, stream->slot, false),
								 stream->estate, false, false, NULL, NIL, false);
	wal_writer_wake(&stream->announced, (XLogRecPtr) PAGES_AT_ONCE * BLCKSZ);
}

BlockStream *
result_blocks_begin_reading(int64 run_id, int64 first)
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
result_blocks_next(BlockStream *stream, Arena *arena, StringInfo images)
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
result_blocks_end(BlockStream *stream)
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
result_blocks_delete(int64 run_id, int64 first, int64 end)
{
	QUERY_ROW("DELETE FROM batch_catalog.result_block"
			  " WHERE step_run_id = $1 AND number >= $2 AND number < $3",
			  arg_int64(run_id), arg_int64(first), arg_int64(end));
}
