/*
 * key_guard.c
 *	  Notices a key that a trigger has moved, or a row that a function has added.
 *
 * A later chunk would take such a row for one that was there at the start.  To
 * look for it would mean reading the rest of the table.  But the statistics say by
 * how many rows this transaction has grown the table, and all is well if they are
 * in the chunk's own range, or past the highest key that the step will read.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "exec/own_writes.h"
#include "read/key_guard.h"
#include "read/table_key.h"

struct KeyGuard
{
	const RowSource *source;
	Key *key;
	bool sees_updates; /* that could change the key, unless there is a trigger */
	RangeStatement *count;
	RangeStatement *last;

	/* The table's last key at an earlier check, to spare counting the same rows again */
	KeyValue mark;
	MemoryContext mark_context;
};

static RangeStatement *
prepare(KeyGuard *guard, const char *text)
{
	return key_range_prepare(statement_parse_own(text, guard->source->bindings), guard->key, "t");
}

/* Returns NULL if the key is no table's, or the owner may not read that by itself. */
KeyGuard *
key_guard_create(const RowSource *source)
{
	KeyGuard *guard = palloc0(sizeof(KeyGuard));
	List *key = source->origin_key;
	ListCell *cell;

	if (key == NIL || !table_key_may_be_read(source->origin->oid, key))
		return NULL;
	guard->source = source;
	guard->key = key_create(key);
	guard->sees_updates = source->writes_are_seen;
	foreach(cell, key)
		guard->sees_updates &= !((Column *) lfirst(cell))->is_generated;
	guard->count = prepare(guard, psprintf("SELECT pg_catalog.count(*) FROM %s t WHERE $0",
										   source->origin->name));
	guard->last = prepare(guard, psprintf("SELECT %s FROM %s t ORDER BY %s LIMIT 1",
										  row_source_names(key, "t", ""), source->origin->name,
										  row_source_names(key, "t", " DESC")));
	guard->mark_context = AllocSetContextCreate(CurrentMemoryContext, "batch key guard",
												ALLOCSET_SMALL_SIZES);
	return guard;
}

static bool
has_own_triggers(Oid table)
{
	bool found = false;
	ListCell *cell;

	foreach(cell, find_all_inheritors(table, AccessShareLock, NULL))
	{
		Relation part = relation_open(lfirst_oid(cell), NoLock);

		found |= table_ref_has_own_triggers(part);
		relation_close(part, NoLock);
	}
	return found;
}

static bool
add_count(TupleTableSlot *row, void *sum)
{
	bool isnull;

	*(int64 *) sum += DatumGetInt64(slot_getattr(row, 1, &isnull));
	return true;
}

/* Two counts under one snapshot, one blind to our own commands, differ by our work alone. */
static int64
growth_within(KeyGuard *guard, KeyRange range)
{
	int64 counts[2] = {0};

	PushCopiedSnapshot(GetTransactionSnapshot());
	for (int i = 0; i < 2; i++)
	{
		(void) key_range_run(guard->count, range, ALL_ROWS,
							 &(StatementCall){.on_row = add_count,
											  .argument = &counts[i],
											  .snapshot = GetActiveSnapshot()});
		GetActiveSnapshot()->curcid = own_writes_first_command();
	}
	PopActiveSnapshot();
	return counts[0] - counts[1];
}

static bool
set_mark(TupleTableSlot *row, void *argument)
{
	KeyGuard *guard = argument;
	MemoryContext caller;

	slot_getallattrs(row);
	MemoryContextReset(guard->mark_context);
	caller = MemoryContextSwitchTo(guard->mark_context);
	guard->mark = key_copy(guard->key, (KeyValue){row->tts_values, row->tts_isnull});
	MemoryContextSwitchTo(caller);
	return true;
}

/* For a chunk whose rows have been written */
void
key_guard_check(KeyGuard *guard, KeyRange chunk, KeyValue highest)
{
	TableRef *table = guard->source->origin;
	OwnWrites writes = own_writes_to(table->oid);
	int64 elsewhere;

	if (writes.inserted == 0 &&
		(writes.updated == 0 || (guard->sees_updates && !has_own_triggers(table->oid))))
		return;
	elsewhere = writes.inserted - writes.deleted - growth_within(guard, chunk);
	if (elsewhere <= 0)
		return;

	if ((!key_is_given(guard->mark) || growth_within(guard, (KeyRange){guard->mark}) < elsewhere) &&
		growth_within(guard, (KeyRange){highest}) < elsewhere)
		ereport(ERROR,
				errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
				errmsg("the step has moved or added rows within table %s, which it is going through",
					   table->name),
				errdetail("A later chunk could take them again, so this one has been rolled back."),
				errhint("Pass as key columns that do not change, and in which new rows come last.  "
						"Or use batch.query_reader() with no key, which takes its rows once."));
	(void) key_range_run(guard->last, (KeyRange){0}, 1,
						 &(StatementCall){.on_row = set_mark, .argument = guard});
}
