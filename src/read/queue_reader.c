/*
 * queue_reader.c
 *	  Locks rows that nobody else has, and deletes them before they are processed.
 *
 * The table is its own checkpoint.  A row's ctid is used only while its lock is
 * held, and as a hint: with no order, a scan starts after the last row taken, so
 * as not to cross the emptied pages again.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "exec/cascade.h"
#include "exec/citus.h"
#include "read/queue_reader.h"
#include "read/table_source.h"
#include "value/json.h"

typedef struct QueueReader
{
	Reader base;
	const Bindings *bindings;
	TableRef *table;
	char *filter;
	char *order_by;
	List *options; /* as Statements */

	char *name;
	RowCollector *collector;
	Statement *select;
	Statement *delete;
	ItemPointerData start;
	bool seems_empty; /* but for the rows that other workers hold */

	/* Of the current chunk */
	List *deletions; /* of Deletion */
	ItemPointerData last;
} QueueReader;

/* The rows taken from one partition */
typedef struct Deletion
{
	Oid partition;
	ArrayBuildState *rows;
} Deletion;

const char *const queue_reader_options[] = {"source", "filter", "order_by", NULL};

static List *
queue_columns(Reader *base, List *target_columns)
{
	QueueReader *reader = (QueueReader *) base;
	char kind;
	ListCell *cell;

	table_ref_lock(reader->table);
	kind = get_rel_relkind(reader->table->oid);
	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
		ereport(ERROR,
				errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot use relation %s as a queue", reader->table->name),
				errdetail_relkind_not_supported(kind));
	foreach(cell, find_all_inheritors(reader->table->oid, AccessShareLock, NULL))
	{
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_FOREIGN_TABLE ||
			citus_has_table(lfirst_oid(cell)))
			ereport(ERROR,
					errcode(ERRCODE_WRONG_OBJECT_TYPE),
					errmsg("cannot use relation %s as a queue", reader->table->name),
					errdetail("Its rows are on other servers."),
					errhint("Use batch.table_reader(), and delete the rows in a later step."));
	}
	foreach(cell, reader->options)
		(void) statement_analyze(lfirst(cell));
	return columns_of_table(reader->table->oid);
}

static void
refuse_cascade(const QueueReader *reader, Oid table, int effects)
{
	char *key = cascade_to(&(TableUse){reader->table->oid, TABLE_DELETE}, table, effects);

	if (key != NULL)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot use table %s as this step's queue", reader->table->name),
				errdetail("Foreign key \"%s\" would change rows of table %s before the step has read them.", key, table_ref_qualified_name(table)),
				errhint("Use batch.table_reader(), and a writer whose last statement deletes the items."));
}

/* Rows are deleted first, so what that cascades to is gone when they are processed. */
static void
heed_uses(Reader *base, List *uses)
{
	QueueReader *reader = (QueueReader *) base;
	ListCell *cell;

	refuse_cascade(reader, reader->table->oid, TABLE_DELETE);
	foreach(cell, uses)
	{
		TableUse *use = lfirst(cell);

		if (use->actions != TABLE_INSERT)
			refuse_cascade(reader, use->table, TABLE_WRITE);
	}
}

static Statement *
prepare(QueueReader *reader, const char *text, Oid first_type, Oid second_type)
{
	return statement_variant(statement_parse_own(text, reader->bindings), NULL,
							 list_make2_oid(first_type, second_type));
}

/* The subquery hides the array's size, or the planner would sooner scan the table. */
static void
open_queue(Reader *base, const ReaderStep *step)
{
	QueueReader *reader = (QueueReader *) base;
	char *select;

	(void) queue_columns(base, NIL);
	reader->name = psprintf("queue %s", reader->table->name);
	reader_require_source(step->state, reader->name);
	reader->collector = row_collector_create(reader->table->name, NULL, TIES_NONE, 2);

	select = psprintf("SELECT *, tableoid, ctid FROM %s WHERE (%s\n) %s %s\n"
					  " LIMIT $1 FOR UPDATE SKIP LOCKED",
					  reader->table->name, reader->filter != NULL ? reader->filter : "true",
					  reader->order_by != NULL ? "ORDER BY" : "AND ctid OPERATOR(pg_catalog.>)",
					  reader->order_by != NULL ? reader->order_by : "(SELECT $2)");
	reader->select = prepare(reader, select, INT8OID, TIDOID);
	reader->delete =
		prepare(reader,
				psprintf("DELETE FROM %s WHERE tableoid OPERATOR(pg_catalog.=) $1 AND ctid"
						 " OPERATOR(pg_catalog.=) ANY ((SELECT $2)::pg_catalog.tid[])",
						 reader->table->name),
				OIDOID, TIDARRAYOID);
}

static Deletion *
deletion_for(QueueReader *reader, Oid partition)
{
	Deletion *deletion;
	ListCell *cell;

	foreach(cell, reader->deletions)
	{
		if (((Deletion *) lfirst(cell))->partition == partition)
			return lfirst(cell);
	}
	deletion = palloc(sizeof(Deletion));
	*deletion = (Deletion){partition, initArrayResult(TIDOID, CurrentMemoryContext, false)};
	reader->deletions = lcons(deletion, reader->deletions);
	return deletion;
}

static void
adopt_shape(QueryDesc *query, void *reader)
{
	row_collector_on_plan(query, ((QueueReader *) reader)->collector);
}

static bool
take_row(TupleTableSlot *row, void *argument)
{
	QueueReader *reader = argument;
	Datum *place = &row->tts_values[row->tts_tupleDescriptor->natts - 2];
	MemoryContext caller;

	if (!row_collector_on_row(row, reader->collector))
		return false;
	caller = MemoryContextSwitchTo(reader->collector->chunk->context);
	accumArrayResult(deletion_for(reader, DatumGetObjectId(place[0]))->rows, place[1], false,
					 TIDOID, CurrentMemoryContext);
	MemoryContextSwitchTo(caller);
	reader->last = *(ItemPointer) DatumGetPointer(place[1]);
	return true;
}

static void
delete_taken(QueueReader *reader, const Deletion *deletion)
{
	Datum values[] = {ObjectIdGetDatum(deletion->partition),
					  makeMdArrayResult(deletion->rows, 1, &deletion->rows->nelems, (int[]){1},
										CurrentMemoryContext, false)};

	if (statement_run(reader->delete, &(StatementCall){.values = values}) !=
		(uint64) deletion->rows->nelems)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not take rows out of table %s", reader->table->name),
				errdetail("A trigger, a rule or a row security policy has kept them from being deleted."));
}

/* The queue is empty only once a scan from its start has found nothing. */
static void
read_queue(Reader *base, Chunk *chunk, ChunkLimits limits)
{
	QueueReader *reader = (QueueReader *) base;
	Datum values[] = {Int64GetDatum(limits.records), PointerGetDatum(&reader->start)};
	ListCell *cell;

	table_ref_lock(reader->table);
	row_collector_begin(reader->collector, chunk, limits);
	reader->deletions = NIL;
	reader->last = (ItemPointerData){0};
	(void) statement_run(reader->select,
						 &(StatementCall){NULL, adopt_shape, take_row, reader, values});
	foreach(cell, reader->deletions)
		delete_taken(reader, lfirst(cell));
	chunk->is_indivisible = chunk->ends_cut = true;
	chunk->ends_input = chunk->items.count == 0 && !ItemPointerIsValid(&reader->start);
	reader->seems_empty = chunk->ends_input;
}

static Jsonb *
save_queue(Reader *base, Chunk *chunk, int count)
{
	return count > 0 ? json_end(reader_begin_state(((QueueReader *) base)->name)) : NULL;
}

static void
end_queue_chunk(Reader *base, bool committed)
{
	QueueReader *reader = (QueueReader *) base;

	if (committed && reader->order_by == NULL)
		reader->start = reader->last;
}

/* Workers and partitions need no more than to pass each other's locked rows. */
static List *
divide_queue(Reader *base, int count)
{
	List *slices = NIL;

	while (count-- > 0)
		slices = lappend(slices, NULL);
	return slices;
}

static bool
give_place(Reader *base, StringInfo place)
{
	return true;
}

static bool
cut_queue(Reader *base, StringInfo from, ChunkLimits limits, StringInfo to)
{
	return !((QueueReader *) base)->seems_empty;
}

static bool
follow_queue(Reader *base, StringInfo place, Chunk *chunk)
{
	return true;
}

static char *
select_of_queue(Reader *base)
{
	QueueReader *reader = (QueueReader *) base;

	(void) queue_columns(base, NIL);
	return psprintf("SELECT * FROM %s WHERE (%s\n) %s %s", reader->table->name,
					reader->filter != NULL ? reader->filter : "true",
					reader->order_by != NULL ? "ORDER BY" : "",
					reader->order_by != NULL ? reader->order_by : "");
}

static char *
parse_option(QueueReader *reader, Jsonb *options, const char *option, Clause clause)
{
	char *text = json_get_text(options, option);

	if (text != NULL)
		reader->options = lappend(reader->options,
								  table_source_parse_option(clause, text, option,
															json_require_text(options, "source"),
															reader->bindings));
	return text;
}

Reader *
queue_reader_create(Jsonb *options, const Bindings *bindings)
{
	QueueReader *reader = palloc0(sizeof(QueueReader));

	reader->base = (Reader){queue_columns, open_queue, read_queue, save_queue, end_queue_chunk};
	reader->base.as_select = select_of_queue;
	reader->base.heed = heed_uses;
	reader->base.divide = divide_queue;
	reader->base.place = give_place;
	reader->base.cut = cut_queue;
	reader->base.follow = follow_queue;
	reader->base.consumes = true;
	reader->bindings = bindings;
	reader->table = table_ref_create(json_require_text(options, "source"), false);
	reader->filter = parse_option(reader, options, "filter", CLAUSE_WHERE);
	reader->order_by = parse_option(reader, options, "order_by", CLAUSE_ORDER_BY);
	return &reader->base;
}
