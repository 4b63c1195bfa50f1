/*
 * index_batch.c
 *	  Collects index entries, and hands them to the access method in the order of their keys.
 *
 * Scattered keys then share the pages that they touch.  Keys that ascend anyway wait
 * until the chunks of other workers before this one have committed: inserted to the left
 * of a later chunk's, they would split each page in the middle, and leave it half empty.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/nbtree.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/sortsupport.h"

#include "ipc/turns.h"
#include "write/index_batch.h"

/* Keys count as ascending if at most one in so many is below the one before it. */
#define KEYS_PER_DESCENT 16

typedef struct Entry
{
	Datum first; /* its first column */
	bool first_is_null;
	ItemPointerData row;
	int number; /* among the keys */
	int item;
} Entry;

struct IndexBatch
{
	Relation table;
	Relation index;
	IndexInfo *info;
	SortSupportData order;
	Items keys;
	Entry *entries;
	int addressed; /* of the entries, as their rows have been stored */
};

static inline int
compare_entries(const Entry *a, const Entry *b, IndexBatch *batch)
{
	int order = ApplySortComparator(a->first, a->first_is_null, b->first, b->first_is_null,
									&batch->order);

	return order != 0 ? order : a->number - b->number;
}

#define ST_SORT sort_entries
#define ST_ELEMENT_TYPE Entry
#define ST_COMPARE(a, b, batch) compare_entries(a, b, batch)
#define ST_COMPARE_ARG_TYPE IndexBatch
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* An operator class need not have one. */
static Oid
less_than(Relation index)
{
	Oid type = index->rd_opcintype[0];

	return get_opfamily_member(index->rd_opfamily[0], type, type, BTLessStrategyNumber);
}

/* Any other needs the executor, or a trigger to check it again. */
static bool
can_wait(Relation index, const IndexInfo *info)
{
	return index->rd_rel->relam == BTREE_AM_OID && info->ii_ReadyForInserts &&
		   index->rd_index->indimmediate && info->ii_Expressions == NIL &&
		   info->ii_Predicate == NIL && info->ii_ExclusionOps == NULL &&
		   OidIsValid(less_than(index));
}

static IndexBatch *
create(Relation table, Relation index, IndexInfo *info)
{
	IndexBatch *batch = palloc(sizeof(IndexBatch));
	TupleDesc desc = CreateTemplateTupleDesc(info->ii_NumIndexAttrs);

	*batch = (IndexBatch){table,
						  index,
						  info,
						  {CurrentMemoryContext, index->rd_indcollation[0]},
						  .entries = palloc(1)};
	PrepareSortSupportFromOrderingOp(less_than(index), &batch->order);
	for (int i = 0; i < desc->natts; i++)
		TupleDescCopyEntry(desc, (AttrNumber) (i + 1), RelationGetDescr(table),
						   info->ii_IndexAttrNumbers[i]);
	items_init(&batch->keys);
	items_reset(&batch->keys, desc);
	return batch;
}

List *
index_batch_begin(ResultRelInfo *target)
{
	List *batches = NIL;

	for (int i = 0; i < target->ri_NumIndices; i++)
	{
		if (can_wait(target->ri_IndexRelationDescs[i], target->ri_IndexRelationInfo[i]))
			batches = lappend(batches,
							  create(target->ri_RelationDesc, target->ri_IndexRelationDescs[i],
									 target->ri_IndexRelationInfo[i]));
	}
	return batches;
}

/* While they are hidden, ExecInsertIndexTuples() passes over these indexes. */
void
index_batch_hide(List *batches, bool is_hidden)
{
	ListCell *cell;

	foreach(cell, batches)
		((IndexBatch *) lfirst(cell))->info->ii_ReadyForInserts = !is_hidden;
}

/* Takes all the columns of a row that is about to be stored. */
void
index_batch_add(IndexBatch *batch, const Datum *values, const bool *nulls, int item)
{
	Items *keys = &batch->keys;
	int number = keys->count;
	Datum *key;
	bool *key_nulls;

	if (unlikely(number == keys->capacity))
	{
		items_grow(keys);
		batch->entries = repalloc_huge(batch->entries, sizeof(Entry) * keys->capacity);
	}
	key = items_values(keys, number);
	key_nulls = items_nulls(keys, number);
	for (int i = 0; i < keys->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(keys->desc, i);
		int position = batch->info->ii_IndexAttrNumbers[i] - 1;

		key_nulls[i] = nulls[position];
		key[i] = column->attbyval || nulls[position] ?
					 values[position] :
					 arena_copy_datum(&keys->arena, values[position], column->attlen);
	}
	batch->entries[keys->count++] = (Entry){key[0], key_nulls[0], .number = number, .item = item};
}

/* For each row, in the order in which they were added */
void
index_batch_set_address(IndexBatch *batch, ItemPointer row)
{
	batch->entries[batch->addressed++].row = *row;
}

Size
index_batch_bytes(List *batches)
{
	Size bytes = 0;
	ListCell *cell;

	foreach(cell, batches)
	{
		const Items *keys = &((IndexBatch *) lfirst(cell))->keys;

		bytes += items_size(keys) + sizeof(Entry) * keys->count;
	}
	return bytes;
}

static bool
ascends(IndexBatch *batch)
{
	int descents = 0;

	for (int i = 1; i < batch->keys.count && descents * KEYS_PER_DESCENT <= batch->keys.count; i++)
	{
		const Entry *entry = &batch->entries[i];
		int order = ApplySortComparator(entry[-1].first, entry[-1].first_is_null, entry->first,
										entry->first_is_null, &batch->order);

		descents += order > 0;
	}
	return descents * KEYS_PER_DESCENT <= batch->keys.count;
}

static void
insert_entries(IndexBatch *batch, ItemRange *range, MemoryContext per_entry)
{
	IndexUniqueCheck check = batch->index->rd_index->indisunique ? UNIQUE_CHECK_YES :
																   UNIQUE_CHECK_NO;
	MemoryContext caller = MemoryContextSwitchTo(per_entry);

	Assert(batch->addressed == batch->keys.count);
	for (Entry *entry = batch->entries; entry < batch->entries + batch->keys.count; entry++)
	{
		CHECK_FOR_INTERRUPTS();
		range->current = entry->item;
		(void) index_insert(batch->index, items_values(&batch->keys, entry->number),
							items_nulls(&batch->keys, entry->number), &entry->row, batch->table,
							check, false, batch->info);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(per_entry);
	items_reset(&batch->keys, batch->keys.desc);
	batch->addressed = 0;
}

/* Those that need not wait go first.  The range is told which item is being worked on. */
void
index_batch_insert(List *batches, ItemRange *range, MemoryContext per_entry)
{
	ListCell *cell;

	foreach(cell, batches)
	{
		IndexBatch *batch = lfirst(cell);

		if (ascends(batch))
			continue;
		sort_entries(batch->entries, batch->keys.count, batch);
		insert_entries(batch, range, per_entry);
	}
	foreach(cell, batches)
	{
		if (((IndexBatch *) lfirst(cell))->keys.count == 0)
			continue;
		turn_await();
		insert_entries(lfirst(cell), range, per_entry);
	}
}
