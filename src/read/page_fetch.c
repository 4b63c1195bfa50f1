/*
 * page_fetch.c
 *	  Lets an index scan take a heap page's rows at once, as a sequential scan does.
 *
 * Core locks the page for each row that it fetches.  We take many places from the index
 * (index_places.c), find those of one page under one lock, and drop the rows that simple
 * conditions refuse (sieve.c).  The page's pin keeps the others where they are.
 *
 * Where the key's order leads all over the table, a chunk's places are visited in the order
 * of their pages.  A reader then gets copies of the rows, in the key's order again.
 *
 * Like a sequential scan, too, we read a large table into a small ring of buffers, and so
 * leave the rest of the cache to others.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/relscan.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"

#include "read/index_places.h"
#include "read/page_fetch.h"
#include "read/row_runs.h"
#include "read/sieve.h"

/* The most that is sorted at once, and that the copies of its rows may take */
#define MAX_SORTED_PLACES 250000
#define MAX_COPIED_BYTES ((Size) 16 * 1024 * 1024)

typedef struct PageFetch
{
	IndexScanState *node;
	PageReader *reader;	   /* or NULL, if the rows may come in any order */
	bool is_direct;		   /* no node above would do anything with the rows */
	Sieve *sieve;		   /* once the scan has been opened */
	MemoryContext context; /* of the places and the copies */
	BlockNumber table_blocks;

	/* The places at hand, and those of them that are still to be visited */
	Places places;
	Place *sorted; /* or NULL */
	const Place *next_place;
	const Place *end_place;

	/* The rows at hand: those of a page, or copies */
	HeapTuple *next_row;
	HeapTuple *end_row;
	HeapTuple *copies;
	Arena arena;

	/* So far */
	double places_visited;
	double rows_kept;
	double bytes_kept;

	BlockNumber block;
	HeapTuple kept[MaxHeapTuplesPerPage];
	HeapTupleData tuples[MaxHeapTuplesPerPage]; /* one for each place */
} PageFetch;

/* Only a scan that is ordered by an operator would look at this field. */
#define FETCH_OF(node) ((PageFetch *) ((IndexScanState *) (node))->iss_OrderByValues)

/*
 * Each chunk comes back to the pages of scattered rows, in the same order.  Those that fit
 * may stay, and the rest must not push them out.
 */
static BufferAccessStrategy
strategy_for(const PageFetch *fetch, BlockNumber block)
{
	static BufferAccessStrategy ring;

	if (fetch->sorted != NULL ?
			block < (BlockNumber) NBuffers / 4 * 3 :
			fetch->table_blocks <= (BlockNumber) NBuffers / 4 || block != fetch->block + 1)
		return NULL;
	if (ring == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		ring = GetAccessStrategy(BAS_BULKREAD);
		MemoryContextSwitchTo(caller);
	}
	return ring;
}

/* The pin is kept where core keeps its own, and so ends with the scan. */
static Buffer
pin_page(PageFetch *fetch, BlockNumber block)
{
	IndexScanDesc scan = fetch->node->iss_ScanDesc;
	Buffer *pinned = &((IndexFetchHeapData *) scan->xs_heapfetch)->xs_cbuf;

	if (BufferIsValid(*pinned) && block == fetch->block)
		return *pinned;
	if (BufferIsValid(*pinned))
		ReleaseBuffer(*pinned);
	*pinned = InvalidBuffer;
	*pinned = ReadBufferExtended(scan->heapRelation, MAIN_FORKNUM, block, RBM_NORMAL,
								 strategy_for(fetch, block));
	fetch->block = block;
	heap_page_prune_opt(scan->heapRelation, *pinned);
	return *pinned;
}

/* Takes the places on the next one's page, and returns how many of their rows are kept. */
static int
visit_page(PageFetch *fetch)
{
	IndexScanDesc scan = fetch->node->iss_ScanDesc;
	const Place *place = fetch->next_place;
	const Place *end = place + Min(fetch->end_place - place, MaxHeapTuplesPerPage);
	BlockNumber block = place->block;
	Buffer buffer = pin_page(fetch, block);
	Page page = BufferGetPage(buffer);
	Oid table = RelationGetRelid(scan->heapRelation);
	OffsetNumber last_visible;
	int count = 0;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	last_visible = PageIsAllVisible(page) && !scan->xs_snapshot->takenDuringRecovery &&
						   !IsolationIsSerializable() ?
					   PageGetMaxOffsetNumber(page) :
					   InvalidOffsetNumber;
	for (HeapTuple tuple = fetch->tuples; place < end && place->block == block; place++, tuple++)
	{
		ItemId item = PageGetItemId(page, place->offset);
		ItemPointerData root;

		ItemPointerSet(&root, block, place->offset);
		if (place->offset <= last_visible && ItemIdIsNormal(item))
		{
			ItemPointerSet(&tuple->t_self, block, place->offset);
			tuple->t_len = ItemIdGetLength(item);
			tuple->t_tableOid = table;
			tuple->t_data = (HeapTupleHeader) PageGetItem(page, item);
			prefetch_memory(&tuple->t_data->t_hoff, 1);
		}
		else if (!heap_hot_search_buffer(&root, scan->heapRelation, buffer, scan->xs_snapshot,
										 tuple, NULL, true))
			continue;
		fetch->kept[count++] = tuple;
		pgstat_count_heap_fetch(scan->indexRelation);
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

	count = sieve_keep(fetch->sieve, fetch->kept, count);
	fetch->places_visited += (double) (place - fetch->next_place);
	fetch->rows_kept += count;
	fetch->bytes_kept += count > 0 ? (double) count * fetch->kept[0]->t_len : 0;
	fetch->next_place = place;
	return count;
}

/* Visits all the places.  Returns false if their rows turn out to be too large. */
static bool
copy_rows(PageFetch *fetch)
{
	fetch->copies = palloc0(sizeof(HeapTuple) * fetch->places.count);
	while (fetch->next_place < fetch->end_place && fetch->arena.size < MAX_COPIED_BYTES)
	{
		const Place *first = fetch->next_place;
		int count = visit_page(fetch);

		for (int i = 0; i < count; i++)
		{
			HeapTuple tuple = fetch->kept[i];
			HeapTuple copy = arena_alloc(&fetch->arena, HEAPTUPLESIZE + tuple->t_len);

			*copy = *tuple;
			copy->t_data = memcpy((char *) copy + HEAPTUPLESIZE, tuple->t_data, tuple->t_len);
			fetch->copies[first[tuple - fetch->tuples].rank] = copy;
		}
		CHECK_FOR_INTERRUPTS();
	}
	fetch->next_row = fetch->end_row = fetch->copies;
	for (int i = 0; i < fetch->places.count; i++)
	{
		if (fetch->copies[i] != NULL)
			*fetch->end_row++ = fetch->copies[i];
	}
	return fetch->next_place == fetch->end_place;
}

/* About those that will fill the chunk.  A condition that has not been sieved may want more. */
static int
places_to_sort(const PageFetch *fetch)
{
	double rows;

	if (fetch->reader == NULL)
		return MAX_SORTED_PLACES;
	rows = Min(row_runs_room(fetch->reader->collector) + 1,
			   0.9 * MAX_COPIED_BYTES /
				   (HEAPTUPLESIZE + fetch->bytes_kept / Max(fetch->rows_kept, 1)));
	return (int) Min(rows * fetch->places_visited / Max(fetch->rows_kept, 1), MAX_SORTED_PLACES);
}

static void
forget_sorting(PageFetch *fetch)
{
	if (fetch->sorted != NULL)
		pfree(fetch->sorted);
	if (fetch->copies != NULL)
		pfree(fetch->copies);
	arena_reset(&fetch->arena);
	fetch->sorted = NULL;
	fetch->next_row = fetch->end_row = fetch->copies = NULL;
}

static void
begin_visits(PageFetch *fetch)
{
	fetch->next_place = fetch->sorted != NULL ? fetch->sorted : fetch->places.items;
	fetch->end_place = fetch->next_place + fetch->places.count;
}

static void
take_places(PageFetch *fetch)
{
	Places *places = &fetch->places;
	MemoryContext caller = MemoryContextSwitchTo(fetch->context);
	bool is_scattered;

	forget_sorting(fetch);
	places->count = 0;
	places_read(places, fetch->node->iss_ScanDesc, 1);
	is_scattered = places_are_scattered(places);
	if (is_scattered && fetch->reader != NULL)
		fetch->reader->works_ahead = true;
	if (is_scattered && places_to_sort(fetch) > places->count)
	{
		places_read(places, fetch->node->iss_ScanDesc, places_to_sort(fetch));
		fetch->sorted = places_sorted_by_page(places);
	}
	begin_visits(fetch);
	if (fetch->sorted != NULL && fetch->reader != NULL && !copy_rows(fetch))
	{
		forget_sorting(fetch);
		begin_visits(fetch);
	}
	MemoryContextSwitchTo(caller);
}

/* The statement may go on to many more partitions. */
static void
close_scan(PageFetch *fetch)
{
	if (fetch->node->iss_ScanDesc == NULL)
		return;
	index_endscan(fetch->node->iss_ScanDesc);
	fetch->node->iss_ScanDesc = NULL;
	MemoryContextDelete(fetch->context);
}

/* Sees to it that a row is at hand, unless the scan is at its end. */
static bool
has_rows(PageFetch *fetch)
{
	while (fetch->next_row == fetch->end_row)
	{
		CHECK_FOR_INTERRUPTS();
		if (fetch->next_place < fetch->end_place)
		{
			fetch->next_row = fetch->kept;
			fetch->end_row = fetch->kept + visit_page(fetch);
		}
		else if (!fetch->places.is_at_end)
			take_places(fetch);
		else
		{
			close_scan(fetch);
			return false;
		}
	}
	return true;
}

static TupleTableSlot *
next_slot(ScanState *scan)
{
	PageFetch *fetch = FETCH_OF(scan);
	TupleTableSlot *slot = scan->ss_ScanTupleSlot;
	HeapTuple tuple;

	if (fetch->next_row == fetch->end_row && !has_rows(fetch))
		return ExecClearTuple(slot);
	tuple = *fetch->next_row++;
	if (fetch->copies == NULL)
		return ExecStoreBufferHeapTuple(tuple, slot,
										((IndexFetchHeapData *)
											 fetch->node->iss_ScanDesc->xs_heapfetch)
											->xs_cbuf);
	ExecForceStoreHeapTuple(tuple, slot, false);
	slot->tts_tid = tuple->t_self;
	slot->tts_tableOid = tuple->t_tableOid;
	return slot;
}

/* The collector keeps to the statement's limit by itself. */
static void
collect_rows(PageFetch *fetch)
{
	ScanState *scan = &fetch->node->ss;
	RowCollector *collector = fetch->reader->collector;
	Deformer *deformer = deformer_create(RelationGetDescr(scan->ss_currentRelation));
	int before = collector->keys.count;

	while (!collector->is_full && has_rows(fetch))
	{
		row_runs_add_tuples(collector, fetch->next_row, (int) (fetch->end_row - fetch->next_row),
							deformer);
		fetch->next_row = fetch->end_row;
	}
	scan->ps.state->es_processed += collector->keys.count - before;
}

static void
open_scan(PageFetch *fetch)
{
	IndexScanState *node = fetch->node;
	Relation table = node->ss.ss_currentRelation;
	MemoryContext caller;

	if (node->iss_NumRuntimeKeys != 0 && !node->iss_RuntimeKeysReady)
		ExecReScan(&node->ss.ps);
	node->iss_ScanDesc = index_beginscan(table, node->iss_RelationDesc,
										 node->ss.ps.state->es_snapshot, &node->iss_Instrument,
										 node->iss_NumScanKeys, 0);
	index_rescan(node->iss_ScanDesc, node->iss_ScanKeys, node->iss_NumScanKeys, NULL, 0);
	fetch->sieve = sieve_create(&node->ss);
	fetch->table_blocks = RelationGetNumberOfBlocks(table);
	fetch->context = AllocSetContextCreate(CurrentMemoryContext, "batch page fetch",
										   ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(fetch->context);
	arena_init(&fetch->arena);
	MemoryContextSwitchTo(caller);
}

/* There is nothing to recheck: core makes a new scan for a row that has changed meanwhile. */
static TupleTableSlot *
run_scan(PlanState *state)
{
	PageFetch *fetch = FETCH_OF(state);

	if (unlikely(fetch->sieve == NULL))
		open_scan(fetch);
	if (!fetch->is_direct || state->qual != NULL || state->ps_ProjInfo != NULL)
		return ExecScan((ScanState *) state, next_slot, NULL);
	collect_rows(fetch);
	return NULL;
}

static void
take_over(IndexScanState *node, PageReader *reader, bool is_direct)
{
	PageFetch *fetch;

	if (!places_can_be_read(node->iss_RelationDesc,
							((IndexScan *) node->ss.ps.plan)->indexorderdir) ||
		node->ss.ss_currentRelation->rd_tableam != GetHeapamTableAmRoutine())
		return;
	fetch = MemoryContextAllocZero(node->ss.ps.state->es_query_cxt, sizeof(PageFetch));
	fetch->node = node;
	fetch->reader = reader;
	fetch->is_direct = is_direct;
	node->iss_OrderByValues = (Datum *) fetch;
	ExecSetExecProcNode(&node->ss.ps, run_scan);
}

/* Looks only where no rescan can reach, and where scans run one after the other. */
static void
find_scans(PlanState *node, PageReader *reader, bool is_direct)
{
	check_stack_depth();
	if (IsA(node, IndexScanState))
		take_over((IndexScanState *) node, reader, is_direct);
	else if (IsA(node, AppendState))
	{
		for (int i = 0; i < ((AppendState *) node)->as_nplans; i++)
			find_scans(((AppendState *) node)->appendplans[i], reader, is_direct);
	}
	else if (IsA(node, SubqueryScanState))
		find_scans(((SubqueryScanState *) node)->subplan, reader, false);
	else if ((IsA(node, LimitState) || IsA(node, IncrementalSortState) || IsA(node, SortState) ||
			  IsA(node, ResultState)) &&
			 outerPlanState(node) != NULL)
		find_scans(outerPlanState(node), reader, false);
}

/* The reader must last as long as the plan. */
void
page_fetch_for_reader(PlanState *plan, PageReader *reader)
{
	bool is_limit = IsA(plan, LimitState);
	PlanState *input = is_limit ? outerPlanState(plan) : plan;

	reader->works_ahead |= !IsA(input, IndexScanState) || plan->state->es_subplanstates != NIL;
	find_scans(input, reader,
			   is_limit && reader->collector->hidden == 0 && plan->state->es_junkFilter == NULL);
}

void
page_fetch_for_change(PlanState *input)
{
	find_scans(input, NULL, false);
}
