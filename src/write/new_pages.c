/*
 * new_pages.c
 *	  Does table_multi_insert()'s work on a server that would extend the table page by page.
 *
 * For each page, PostgreSQL 15 takes the table's extension lock and writes zeroes, so
 * that two workers spend a third of their time waiting for each other.
 * We add all the pages that the rows need at once, and offer them to core one by one.
 * That is only a hint: core still checks each page, which anyone may have used meanwhile.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/hio.h"
#include "storage/bufmgr.h"
#include "storage/freespace.h"
#include "utils/rel.h"

#include "catalog/zero_pages.h"
#include "compat.h"
#include "write/new_pages.h"

/* Allocating fewer would gain nothing, and fragment the file. */
#define LEAST_PAGES 8

#define EMPTY_PAGE_ROOM ((int) (BLCKSZ - SizeOfPageHeaderData))

static inline int
space_for(const TupleTableSlot *row)
{
	return (int) (MAXALIGN(((const HeapTupleTableSlot *) row)->tuple->t_len) + sizeof(ItemIdData));
}

static int
room_on(Relation table, BlockNumber block)
{
	Buffer buffer = ReadBuffer(table, block);
	Size room;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	room = PageGetExactFreeSpace(BufferGetPage(buffer));
	UnlockReleaseBuffer(buffer);
	return (int) room;
}

/*
 * Notes where each page's rows end, and returns the number of pages.  That is 0 if a row
 * would be toasted, or if the table has space to use up first.
 */
static int
plan_pages(Relation table, TupleTableSlot **rows, int first, int count, int reserve, int *ends)
{
	int most = Min((int) TOAST_TUPLE_THRESHOLD, EMPTY_PAGE_ROOM - reserve);
	int room = 0;
	Size total = 0;
	int pages = 0;

	for (int i = first; i < count; i++)
	{
		int space = space_for(rows[i]);

		if (space > most || HeapTupleHasExternal(((HeapTupleTableSlot *) rows[i])->tuple))
			return 0;
		if (space > room)
		{
			room = EMPTY_PAGE_ROOM - reserve;
			pages++;
		}
		room -= space;
		total += space;
		ends[pages - 1] = i + 1;
	}
	if (pages < LEAST_PAGES ||
		GetPageWithFreeSpace(table, Min(total / (count - first) + reserve, MaxHeapTupleSize)) !=
			InvalidBlockNumber)
		return 0;
	return pages;
}

void
new_pages_insert(Relation table, TupleTableSlot **rows, int count, CommandId command,
				 BulkInsertState state)
{
	BlockNumber block = RelationGetTargetBlock(table);
	int reserve = RelationGetTargetPageFreeSpace(table, HEAP_DEFAULT_FILLFACTOR);
	int *ends = palloc(sizeof(int) * count);
	int done = 0;
	int pages = 0;

	if (!CORE_EXTENDS_IN_BULK && block != InvalidBlockNumber)
	{
		int room = room_on(table, block) - reserve;

		while (done < count && (room -= space_for(rows[done])) >= 0)
			done++;
		pages = plan_pages(table, rows, done, count, reserve, ends);
	}
	if (pages == 0)
		done = 0;
	if (done > 0)
		table_multi_insert(table, rows, done, command, 0, state);
	if (pages > 0)
		block = zero_pages_add(table, &pages, state->strategy);
	for (int i = 0; i < pages; i++)
	{
		ReleaseBulkInsertStatePin(state);
		RelationSetTargetBlock(table, block + i);
		table_multi_insert(table, rows + done, ends[i] - done, command, 0, state);
		done = ends[i];
	}
	if (done < count)
		table_multi_insert(table, rows + done, count - done, command, 0, state);
	pfree(ends);
}
