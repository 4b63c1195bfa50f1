/*
 * index_places.c
 *	  Takes the places of rows from a B-tree scan, a leaf at a time, and sorts them by page.
 *
 * Core tests each entry against the keys, which takes half as long as a sequential scan takes
 * for a row.  So where the matches are all neighbours, core only finds the first leaf.  We
 * follow the links from there, by nbtree's rules, and test each leaf's last entry.
 *
 * The scan has moved on by the time that a place is visited, and VACUUM may have given it
 * to another row.  As for a bitmap scan, that does no harm: our snapshot cannot see that row.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "access/relscan.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "pgstat.h"

#include "compat.h"
#include "read/index_places.h"

#define RADIX_BITS 11
#define RADIX (1 << RADIX_BITS)

/* Fewer are not worth sorting. */
#define LEAST_SCATTERED 32

bool
places_can_be_read(Relation index, ScanDirection direction)
{
	return index->rd_rel->relam == BTREE_AM_OID && ScanDirectionIsForward(direction);
}

static inline void
add_place(Places *places, const ItemPointerData *row)
{
	places->items[places->count] = (Place){ItemPointerGetBlockNumberNoCheck(row),
										   ItemPointerGetOffsetNumberNoCheck(row), places->count};
	places->count++;
}

/* Do the keys compare the first columns with one value each, and the next with bounds? */
static bool
matches_are_neighbours(IndexScanDesc scan)
{
	AttrNumber fixed = 0;

	for (ScanKey key = scan->keyData; key < scan->keyData + scan->numberOfKeys; key++)
	{
		if ((key->sk_flags & (SK_ISNULL | SK_ROW_HEADER | SK_SEARCHARRAY)) ||
			key->sk_attno > fixed + 1)
			return false;
		if (key->sk_strategy == BTEqualStrategyNumber)
			fixed = key->sk_attno;
	}
	return true;
}

/* Returns the leaf after the scan's current one, if we can go on from there; else P_NONE. */
static BlockNumber
leaf_to_take_over(IndexScanDesc scan)
{
	BTScanPos leaf = &((BTScanOpaque) scan->opaque)->currPos;

	return leaf->moreRight && !IsolationIsSerializable() && !snapshots_may_expire() &&
				   matches_are_neighbours(scan) ?
			   leaf->nextPage :
			   P_NONE;
}

/* The scan notes all of a leaf's matches at once, and would return them one by one. */
static void
read_through_core(Places *places, IndexScanDesc scan)
{
	BTScanPos leaf = &((BTScanOpaque) scan->opaque)->currPos;

	places->is_at_end = index_getnext_tid(scan, ForwardScanDirection) == NULL;
	if (places->is_at_end)
		return;
	for (int i = leaf->itemIndex; i <= leaf->lastItem; i++)
		add_place(places, &leaf->items[i].heapTid);
	leaf->itemIndex = leaf->lastItem;
	places->next_leaf = leaf_to_take_over(scan);
}

static bool
entry_matches(IndexScanDesc scan, Page page, OffsetNumber offset)
{
	IndexTuple entry = (IndexTuple) PageGetItem(page, PageGetItemId(page, offset));

	for (ScanKey key = scan->keyData; key < scan->keyData + scan->numberOfKeys; key++)
	{
		bool isnull;
		Datum value = index_getattr(entry, key->sk_attno, RelationGetDescr(scan->indexRelation),
									&isnull);

		if (isnull || !DatumGetBool(FunctionCall2Coll(&key->sk_func, key->sk_collation, value,
													  key->sk_argument)))
			return false;
	}
	return true;
}

/* Returns false if the matches end on this leaf. */
static bool
add_matches(Places *places, IndexScanDesc scan, Page page)
{
	OffsetNumber first = P_FIRSTDATAKEY(BTPageGetOpaque(page));
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	bool all_match = last < first || entry_matches(scan, page, last);

	for (OffsetNumber offset = first;
		 offset <= last && (all_match || entry_matches(scan, page, offset)); offset++)
	{
		ItemId item = PageGetItemId(page, offset);
		IndexTuple entry = (IndexTuple) PageGetItem(page, item);

		if (ItemIdIsDead(item) && scan->ignore_killed_tuples)
			continue;
		if (!BTreeTupleIsPosting(entry))
			add_place(places, &entry->t_tid);
		else
		{
			for (int i = 0; i < BTreeTupleGetNPosting(entry); i++)
				add_place(places, BTreeTupleGetPostingN(entry, i));
		}
	}
	return all_match;
}

/* As for core, our snapshot keeps a leaf that has been deleted from being used again. */
static void
read_next_leaf(Places *places, IndexScanDesc scan)
{
	Buffer buffer = _bt_getbuf(scan->indexRelation, places->next_leaf, BT_READ);
	Page page = BufferGetPage(buffer);
	BTPageOpaque leaf = BTPageGetOpaque(page);

	prefetch_memory(page, BLCKSZ);
	places->is_at_end = (!P_IGNORE(leaf) && !add_matches(places, scan, page)) || P_RIGHTMOST(leaf);
	places->next_leaf = leaf->btpo_next;
	_bt_relbuf(scan->indexRelation, buffer);
}

/* Adds places until there are at least so many, or the scan is at its end. */
void
places_read(Places *places, IndexScanDesc scan, int least)
{
	if (places->capacity < least + MaxTIDsPerBTreePage)
	{
		places->capacity = least + MaxTIDsPerBTreePage;
		places->items = places->items == NULL ?
							palloc(sizeof(Place) * places->capacity) :
							repalloc(places->items, sizeof(Place) * places->capacity);
	}
	while (places->count < least && !places->is_at_end)
	{
		int before = places->count;
		bool is_by_core = places->next_leaf == P_NONE;

		CHECK_FOR_INTERRUPTS();
		if (is_by_core)
			read_through_core(places, scan);
		else
			read_next_leaf(places, scan);

		/* Core has counted the one that it returned. */
		pgstat_count_index_tuples(scan->indexRelation, Max(places->count - before - is_by_core, 0));
	}
}

/*
 * For a node that has just returned a row.  If it is a plain scan, has it pass over whole leaves
 * after its current one.  Returns their number of entries, which is less than the most.
 */
int64
places_skip(PlanState *node, int64 most)
{
	IndexOnlyScanState *only = (IndexOnlyScanState *) node;
	Place items[MaxTIDsPerBTreePage];
	Places places = {items};
	int64 skipped = 0;

	if (!IsA(node, IndexOnlyScanState) || node->qual != NULL ||
		!places_can_be_read(only->ioss_RelationDesc, ((IndexOnlyScan *) node->plan)->indexorderdir))
		return 0;
	places.next_leaf = leaf_to_take_over(only->ioss_ScanDesc);
	while (places.next_leaf != P_NONE && most - skipped > 2 * MaxTIDsPerBTreePage)
	{
		CHECK_FOR_INTERRUPTS();
		places.count = 0;
		read_next_leaf(&places, only->ioss_ScanDesc);
		if (places.is_at_end)
			break;
		skipped += places.count;
		((BTScanOpaque) only->ioss_ScanDesc->opaque)->currPos.nextPage = places.next_leaf;
	}
	return skipped;
}

/* Do many lie neither on the page of the one before, nor on the next? */
bool
places_are_scattered(const Places *places)
{
	int jumps = 0;

	for (int i = 1; i < places->count; i++)
		jumps += places->items[i].block - places->items[i - 1].block > 1;
	return places->count >= LEAST_SCATTERED && jumps > places->count / 3;
}

/* Returns a new array.  Sorting by comparisons would cost half of what the order saves. */
Place *
places_sorted_by_page(const Places *places)
{
	Place *from = places->items;
	BlockNumber used_bits = 1;

	for (int i = 0; i < places->count; i++)
		used_bits |= from[i].block;
	for (int shift = 0; (uint64) used_bits >> shift != 0; shift += RADIX_BITS)
	{
		Place *to = palloc(sizeof(Place) * places->count);
		int starts[RADIX + 1] = {0};

		for (int i = 0; i < places->count; i++)
			starts[(from[i].block >> shift) % RADIX + 1]++;
		for (int digit = 1; digit < RADIX; digit++)
			starts[digit] += starts[digit - 1];
		for (int i = 0; i < places->count; i++)
			to[starts[(from[i].block >> shift) % RADIX]++] = from[i];
		if (from != places->items)
			pfree(from);
		from = to;
	}
	return from;
}
