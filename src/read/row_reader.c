/*
 * row_reader.c
 *	  Decides how a table or a query is read, given what the step does to it.
 *
 * By keyset is the way to prefer, as it holds no copy and sees each row as it is
 * now.  But it needs a key that stays where it is, and a step that adds no rows
 * ahead of itself.  Otherwise the whole result is taken once, and stored.
 */
#include "postgres.h"

#include "exec/table_use.h"
#include "read/key_plan.h"
#include "read/keyset.h"
#include "read/row_reader.h"
#include "read/stored_result.h"
#include "read/table_key.h"
#include "value/json.h"

typedef struct RowReader
{
	Reader base;
	DescribeSource describe;
	void *argument;
	RowSource *source;
	bool needs_keyset;
	bool by_keyset;
	Reader *way;
} RowReader;

static List *
source_columns(Reader *base, List *target_columns)
{
	RowReader *reader = (RowReader *) base;

	return reader->describe(reader->argument, NIL)->columns;
}

static void
require_key_stays(const RowSource *source, const TableUse *use)
{
	ListCell *cell;

	foreach(cell, use->assigned)
	{
		if (columns_find(source->origin_key, lfirst(cell)) != NULL)
			ereport(ERROR,
					errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot change column \"%s\" while going through table %s in its order",
						   (char *) lfirst(cell), source->origin->name),
					errdetail("A row could move to a later chunk, and be changed again."),
					errhint("Pass as key another indexed column, which the step does not change."));
	}
}

static void
choose_locks(RowSource *source, List *uses)
{
	ListCell *item;
	ListCell *cell;

	foreach(item, source->lock != LOCK_NEVER ? source->lockables : NIL)
	{
		Lockable *lockable = lfirst(item);

		foreach(cell, lockable->uses)
			lockable->is_locked |=
				source->lock == LOCK_ALWAYS ||
				(table_use_sum(uses, ((TableUse *) lfirst(cell))->table).actions &
				 (TABLE_UPDATE | TABLE_DELETE)) != 0;
	}
}

/* A keyset is read anew for each chunk, so what the step writes meanwhile can matter. */
static void
note_uses(Reader *base, const RowSource *source)
{
	ListCell *cell;

	base->own_table = source->origin != NULL ? source->origin->oid : InvalidOid;
	base->other_uses = table_use_of_statements(
		list_make1(statement_parse_own(row_source_select_all(source), source->bindings)));
	foreach(cell, base->other_uses)
	{
		if (((TableUse *) lfirst(cell))->table == base->own_table)
		{
			base->other_uses = list_delete_cell(base->other_uses, cell);
			break;
		}
	}
}

static void
heed_uses(Reader *base, List *uses)
{
	RowReader *reader = (RowReader *) base;
	RowSource *source = reader->describe(reader->argument, uses);
	TableUse use = source->origin != NULL ? table_use_sum(uses, source->origin->oid) :
											(TableUse){0};
	bool needs_keyset;

	reader->source = source;
	choose_locks(source, uses);

	/* A query with no key asks for its result as it is at the start. */
	needs_keyset = source->lock == LOCK_ALWAYS || source->is_only_key ||
				   (row_source_is_locked(source) && (source->query == NULL || source->has_keyset));
	reader->needs_keyset = needs_keyset;
	reader->by_keyset = source->has_keyset;
	if (!source->has_keyset && needs_keyset)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				source->query != NULL ? errmsg("cannot lock the rows of a query that has no key") :
				errmsg("cannot lock the rows of %s, which has no primary key", source->name),
				errdetail("Without a key, all rows are read once, at the start.  A step that "
						  "writes them back would lose the changes made since."),
				errhint("Name an indexed column as key or, if nothing else changes the rows, pass "
						"lock => false."));
	if (!source->has_keyset)
		return;

	Assert(source->query != NULL || source->origin != NULL);
	if (source->query == NULL && source->origin_key != NIL &&
		!table_key_is_indexed(source->origin->oid, source->origin_key))
		reader->by_keyset = false;
	if (!reader->by_keyset && needs_keyset)
		table_key_report_no_index(source->origin->name, source->origin_key);
	if (!needs_keyset && (use.actions & TABLE_INSERT))
		reader->by_keyset = false;
	if (reader->by_keyset)
		require_key_stays(source, &use);
	if (reader->by_keyset && needs_keyset)
		keyset_require_lockable(source);
	if (reader->by_keyset)
		note_uses(base, source);
}

static void
pass_rows(Reader *base, Chunk *chunk)
{
	Reader *way = ((RowReader *) base)->way;

	way->pass(way, chunk);
}

/* This plans the user's SQL, and so is not for the time when a step is defined. */
static bool
begins_by_keyset(const RowReader *reader, const ReaderStep *step)
{
	return reader->by_keyset &&
		   (reader->needs_keyset || step->is_to_divide || !key_plan_repeats_work(reader->source));
}

/* A step goes on in the way that it began. */
static void
open_rows(Reader *base, const ReaderStep *step)
{
	RowReader *reader = (RowReader *) base;
	bool by_keyset = step->state != NULL ? !stored_result_wrote(step->state) :
										   step->slice != NULL || begins_by_keyset(reader, step);

	reader_require_source(step->state, reader->source->name);
	reader->way = by_keyset ? keyset_create(reader->source) : stored_result_create(reader->source);
	reader->way->open(reader->way, step);
	base->pass = reader->way->pass != NULL ? pass_rows : NULL;
}

static void
read_rows(Reader *base, Chunk *chunk, ChunkLimits limits)
{
	Reader *way = ((RowReader *) base)->way;

	way->read(way, chunk, limits);
	base->can_pass = way->can_pass;
}

static Jsonb *
save_rows(Reader *base, Chunk *chunk, int count)
{
	Reader *way = ((RowReader *) base)->way;

	return way->save(way, chunk, count);
}

static void
end_row_chunk(Reader *base, bool committed)
{
	Reader *way = ((RowReader *) base)->way;

	way->end_chunk(way, committed);
	base->can_pass = way->can_pass;
}

static List *
divide_rows(Reader *base, int count)
{
	Reader *way = ((RowReader *) base)->way;

	if (way->divide == NULL)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot use grid_size for rows that are not read by an indexed key"),
				errhint("Give the reader a key, or use workers alone."));
	return way->divide(way, count);
}

static bool
give_place(Reader *base, StringInfo place)
{
	Reader *way = ((RowReader *) base)->way;

	return way->place(way, place);
}

static bool
cut_rows(Reader *base, StringInfo from, ChunkLimits limits, StringInfo to)
{
	Reader *way = ((RowReader *) base)->way;

	return way->cut(way, from, limits, to);
}

static bool
follow_rows(Reader *base, StringInfo place, Chunk *chunk)
{
	Reader *way = ((RowReader *) base)->way;

	return way->follow(way, place, chunk);
}

static char *
select_of_rows(Reader *base)
{
	RowReader *reader = (RowReader *) base;
	RowSource *source = reader->describe(reader->argument, NIL);

	return psprintf("SELECT %s FROM (%s\n) s", row_source_names(source->columns, NULL, ""),
					row_source_select_all(source));
}

Reader *
row_reader_create(DescribeSource describe, void *argument, List *group_by)
{
	RowReader *reader = palloc(sizeof(RowReader));

	*reader = (RowReader){
		{source_columns, open_rows, read_rows, save_rows, end_row_chunk, heed_uses,
		 .group_by = group_by},
		describe,
		argument,
	};
	reader->base.as_select = select_of_rows;
	reader->base.divide = divide_rows;
	reader->base.place = give_place;
	reader->base.cut = cut_rows;
	reader->base.follow = follow_rows;
	return &reader->base;
}

/* Returns what heed() has found, or NULL for another kind of reader. */
RowSource *
row_reader_source(Reader *reader)
{
	return reader->heed == heed_uses ? ((RowReader *) reader)->source : NULL;
}
