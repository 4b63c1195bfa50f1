/*
 * table_writer.c
 *	  Writes items with a planned INSERT ... SELECT FROM items.
 *
 * Casts, defaults, privileges, row security and triggers are therefore core's
 * own.  bulk_insert.c speeds that statement up from within, and screen.c
 * rehearses it.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "exec/statement.h"
#include "exec/table_ref.h"
#include "value/json.h"
#include "write/bulk_insert.h"
#include "write/on_conflict.h"
#include "write/screen.h"
#include "write/table_writer.h"

typedef struct TableWriter
{
	Writer base;
	TableRef *target;
	OnConflict on_conflict;
	List *key; /* as given */
	const Bindings *bindings;
	BulkInsert *bulk;
	ItemRange *range; /* that is being written */

	/* For the items' current shape */
	MemoryContext shape_context;
	char *insert_text; /* up to its FROM */
	Statement *insert;
	Statement *absorbing; /* the same, from a processor's input */
	TupleDesc absorbed_desc;
	const char *identity_column; /* one that is given, but GENERATED ALWAYS */
} TableWriter;

const char *const table_writer_options[] = {"target", "on_conflict", "key", NULL};

static const char *
rows_lost(Writer *base, Jsonb *state)
{
	return table_ref_compare(((TableWriter *) base)->target, state);
}

static List *
target_columns(Writer *base)
{
	TableWriter *writer = (TableWriter *) base;

	table_ref_lock(writer->target);
	return columns_of_table(writer->target->oid);
}

static void
restore_table(Writer *base, Jsonb *state)
{
	table_ref_restore(((TableWriter *) base)->target, state);
}

/* An untyped column is cast as INSERT would cast the literal that it was. */
static char *
insert_command(TableWriter *writer, List *columns, TupleDesc desc, Bitmapset *untyped)
{
	StringInfoData names;
	StringInfoData values;

	if (desc->natts == 0)
		return psprintf("INSERT INTO %s SELECT", writer->target->name);
	initStringInfo(&names);
	initStringInfo(&values);
	for (int i = 0; i < desc->natts; i++)
	{
		const char *name = NameStr(TupleDescAttr(desc, i)->attname);
		Column *column = bms_is_member(i, untyped) ? columns_find(columns, name) : NULL;

		appendStringInfo(&names, "%s%s", i > 0 ? ", " : "", quote_identifier(name));
		appendStringInfo(&values, "%s%s", i > 0 ? ", " : "", quote_identifier(name));
		if (column != NULL)
			appendStringInfo(&values, "::%s", columns_base_type_name(column->type));
	}
	return psprintf("INSERT INTO %s (%s) SELECT %s", writer->target->name, names.data, values.data);
}

static const char *
given_identity_column(List *columns, TupleDesc desc)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		Column *column = lfirst(cell);

		if (column->is_identity && columns_position(desc, column->name) >= 0)
			return column->name;
	}
	return NULL;
}

static void
set_table_shape(Writer *base, TupleDesc desc, Bitmapset *untyped)
{
	TableWriter *writer = (TableWriter *) base;
	MemoryContext caller;
	List *columns;

	MemoryContextReset(writer->shape_context);
	caller = MemoryContextSwitchTo(writer->shape_context);
	columns = target_columns(base);
	writer->identity_column = given_identity_column(columns, desc);
	writer->absorbed_desc = NULL;
	writer->insert_text = insert_command(writer, columns, desc, untyped);
	writer->insert =
		statement_parse_own(psprintf("%s FROM items%s", writer->insert_text,
									 on_conflict_clause(writer->on_conflict, writer->target,
														writer->key, desc)),
							writer->bindings);
	base->self_references = table_ref_self_references(writer->target);
	statement_set_items(writer->insert, desc);
	MemoryContextSwitchTo(caller);

	/* A wrong column or type is the step's fault, and must not wait for an item. */
	(void) statement_analyze(writer->insert);
}

/* One plan for both spares each row a copy and a second scan. */
static bool
absorb_select(Writer *base, const char *select, TupleDesc input)
{
	TableWriter *writer = (TableWriter *) base;
	MemoryContext caller = MemoryContextSwitchTo(writer->shape_context);

	writer->absorbing =
		statement_parse_own(psprintf("%s FROM (%s\n) items", writer->insert_text, select),
							writer->bindings);
	statement_set_items(writer->absorbing, input);
	MemoryContextSwitchTo(caller);
	if (writer->on_conflict == ON_CONFLICT_ERROR && bulk_insert_suits(writer->absorbing))
		writer->absorbed_desc = input;
	return writer->absorbed_desc != NULL;
}

static List *
table_statements(Writer *base)
{
	return list_make1(((TableWriter *) base)->insert);
}

static void
attach_bulk_insert(QueryDesc *query, void *argument)
{
	TableWriter *writer = argument;

	bulk_insert_attach(writer->bulk, query, writer->range,
					   writer->range->items->desc == writer->absorbed_desc ? BULK_OF_ANY_PLAN :
																			 BULK_OF_ITEMS);
}

/* What is run alone takes the ordinary path, so that core alone judges a suspect. */
static int64
insert(TableWriter *writer, ItemRange *range)
{
	writer->range = range;
	return (int64) statement_run(range->items->desc == writer->absorbed_desc ? writer->absorbing :
																			   writer->insert,
								 &(StatementCall){range,
												  range->is_alone ? NULL : attach_bulk_insert, NULL,
												  writer});
}

/*
 * One statement cannot update a row twice, so a new one starts at a repeated key.
 * Where that is not foreseen, core's error leads to the item being run alone.
 */
static int64
upsert(TableWriter *writer, ItemRange *range)
{
	ItemRange all = *range;
	int64 written = 0;

	while (range->first < all.end)
	{
		range->end = all.is_alone ? range->first + 1 : all.end;
		written += insert(writer, range);
		range->first = range->end;
	}
	range->first = all.first;
	range->end = all.end;
	return written;
}

static int64
write_table(Writer *base, ItemRange *range)
{
	TableWriter *writer = (TableWriter *) base;

	/* Core's error would advise a clause that a step has no place for. */
	if (writer->identity_column != NULL)
		ereport(ERROR,
				errcode(ERRCODE_GENERATED_ALWAYS),
				errmsg("cannot insert a non-DEFAULT value into column \"%s\"", writer->identity_column),
				errdetail("It is an identity column defined as GENERATED ALWAYS."),
				errhint("Leave it out of the reader's columns or the processor's, or alter it to "
						"GENERATED BY DEFAULT."));
	table_ref_lock(writer->target);
	return writer->on_conflict == ON_CONFLICT_UPDATE ? upsert(writer, range) :
													   insert(writer, range);
}

static void
screen_table(Writer *base, ItemRange *range, bool *suspects)
{
	TableWriter *writer = (TableWriter *) base;

	table_ref_lock(writer->target);
	screen_insert(writer->insert, range, suspects);
}

static Jsonb *
save_table(Writer *base)
{
	return table_ref_state(((TableWriter *) base)->target);
}

Writer *
table_writer_create(Jsonb *options, const Bindings *bindings)
{
	TableWriter *writer = palloc0(sizeof(TableWriter));

	writer->base = (Writer){
		.columns = target_columns,
		.restore = restore_table,
		.rows_lost = rows_lost,
		.set_shape = set_table_shape,
		.absorb = absorb_select,
		.statements = table_statements,
		.write = write_table,
		.screen = screen_table,
		.save = save_table,
	};
	writer->target = table_ref_create(json_require_text(options, "target"), true);
	writer->key = json_get_texts(options, "key");
	writer->on_conflict = on_conflict_option(options);
	writer->bindings = bindings;
	writer->bulk = bulk_insert_create();
	writer->shape_context = AllocSetContextCreate(CurrentMemoryContext, "batch insert",
												  ALLOCSET_SMALL_SIZES);
	return &writer->base;
}
