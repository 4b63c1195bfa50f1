/*
 * table_writer.c
 *	  Writes items with a planned INSERT ... SELECT FROM items.
 *
 * Casts, defaults, privileges, row security and triggers are therefore core's
 * own.  bulk_insert.c speeds that statement up from within, and screen.c
 * rehearses it.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/regproc.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "compat.h"
#include "exec/statement.h"
#include "value/json.h"
#include "write/bulk_insert.h"
#include "write/screen.h"
#include "write/table_writer.h"

typedef struct TableWriter
{
	Writer base;
	const char *target; /* as the user wrote it */
	const Bindings *bindings;
	MemoryContext context;
	MemoryContext shape_context;
	Statement *insert;
	BulkInsert *bulk;

	/* What the target was when we last looked */
	Oid table;
	char *oid_space;
	char *name;
	int64 storage;
	uint64 invalidations;

	/* The same when rows were last written, by this execution or an earlier one */
	Oid written_table;
	char *written_oid_space;
	char *written_name;
	int64 written_storage;
} TableWriter;

const char *const table_writer_options[] = {"target", NULL};

static uint64 invalidations = 1;

static void
count_invalidation(Datum argument, Oid relation)
{
	invalidations++;
}

static RangeVar *
parse_target(const char *name)
{
	List *parts;

	if (!SplitIdentifierString(pstrdup(name), '.', &parts) || parts == NIL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_NAME),
				errmsg("invalid table name \"%s\"", name),
				errhint("Write it as in SQL, with double quotes around a name that needs them."));
	return makeRangeVarFromNameList(stringToQualifiedNameList(name, NULL));
}

Oid
table_writer_find_target(const char *name, LOCKMODE lock)
{
	return RangeVarGetRelid(parse_target(name), lock, false);
}

char *
table_writer_qualified_name(Oid table)
{
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(table)),
									  get_rel_name(table));
}

static void
require_local_table(Relation relation)
{
	char kind = relation->rd_rel->relkind;

	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
		ereport(ERROR,
				errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot write to relation \"%s\"", RelationGetRelationName(relation)),
				errdetail_relkind_not_supported(kind));
	if (relation->rd_rel->relpersistence == RELPERSISTENCE_TEMP)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot write to temporary table \"%s\"", RelationGetRelationName(relation)),
				errdetail("A job runs in a session of its own, and may resume in another."));
}

/* Returns a number that changes when the table or a partition gets a new file. */
static int64
inspect_storage(Oid table, bool *is_empty)
{
	bool partitioned = get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE;
	int64 storage = 0;
	ListCell *cell;

	*is_empty = true;
	foreach(cell,
			partitioned ? find_all_inheritors(table, AccessShareLock, NULL) : list_make1_oid(table))
	{
		Relation relation = table_open(lfirst_oid(cell), NoLock);

		require_local_table(relation);
		storage += relation->rd_rel->relfilenode;
		if (*is_empty && relation->rd_rel->relkind == RELKIND_RELATION)
			*is_empty = RelationGetNumberOfBlocks(relation) == 0;
		table_close(relation, NoLock);
	}
	return storage;
}

/* A table's OID identifies it only while this is the same: a restore gives it another. */
static char *
current_oid_space(void)
{
	return psprintf(UINT64_FORMAT "/%u/%u", GetSystemIdentifier(), MyDatabaseId,
					get_extension_oid("batch", false));
}

static void
refuse_to_continue(const char *name, const char *detail)
{
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot continue writing to table %s", name),
			errdetail_internal("%s", detail),
			errhint("To start over, call batch.abandon(), and batch.forget_file() for files that "
					"were read with only_new."));
}

/*
 * Locks the target, and makes sure that the rows written so far are still
 * there, as far as that can be seen: a checkpoint is only true together with them.
 */
static void
lock_target(TableWriter *writer)
{
	Oid table;
	char *name;
	int64 storage;
	bool is_empty;

	if (OidIsValid(writer->table))
		LockRelationOid(writer->table, RowExclusiveLock);
	if (writer->invalidations == invalidations)
		return;

	table = table_writer_find_target(writer->target, RowExclusiveLock);
	name = table_writer_qualified_name(table);
	storage = inspect_storage(table, &is_empty);
	if (writer->oid_space == NULL)
		writer->oid_space = MemoryContextStrdup(writer->context, current_oid_space());
	if (writer->written_name != NULL && strcmp(name, writer->written_name) != 0)
		refuse_to_continue(name, psprintf("The step has already written to table %s.",
										  writer->written_name));
	if ((OidIsValid(writer->table) && table != writer->table) ||
		(writer->written_name != NULL && table != writer->written_table &&
		 strcmp(writer->oid_space, writer->written_oid_space) == 0))
		refuse_to_continue(name, "It has been replaced by another table of that name.");
	if (writer->written_name != NULL && storage != writer->written_storage && is_empty)
		refuse_to_continue(name, "It has been emptied since the step wrote rows to it.");

	if (!OidIsValid(writer->table))
		writer->name = MemoryContextStrdup(writer->context, name);
	writer->table = table;
	writer->storage = storage;
	writer->invalidations = invalidations;
}

static bool
has_foreign_key_to_itself(Oid table)
{
	Relation relation = table_open(table, NoLock);
	bool found = false;
	ListCell *cell;

	foreach(cell, RelationGetFKeyList(relation))
		found |= lfirst_node(ForeignKeyCacheInfo, cell)->confrelid == table;
	table_close(relation, NoLock);
	return found;
}

static List *
target_columns(Writer *base)
{
	TableWriter *writer = (TableWriter *) base;

	lock_target(writer);
	base->refers_to_itself = has_foreign_key_to_itself(writer->table);
	return columns_of_table(writer->table);
}

static void
restore_table(Writer *base, Jsonb *state)
{
	TableWriter *writer = (TableWriter *) base;

	writer->written_name = MemoryContextStrdup(writer->context, json_require_text(state, "target"));
	writer->written_table = (Oid) json_get_number(state, "oid", 0, 0, OID_MAX);
	writer->written_oid_space = MemoryContextStrdup(writer->context,
													json_require_text(state, "oid_space"));
	writer->written_storage = (int64) json_get_number(state, "storage", 0, 0, 0x1p53);
	writer->invalidations = 0;
}

/* An untyped column is cast as INSERT would cast the literal that it was. */
static char *
insert_command(TableWriter *writer, TupleDesc desc, Bitmapset *untyped)
{
	List *columns = target_columns(&writer->base);
	StringInfoData names;
	StringInfoData values;

	initStringInfo(&names);
	initStringInfo(&values);
	for (int i = 0; i < desc->natts; i++)
	{
		const char *name = NameStr(TupleDescAttr(desc, i)->attname);
		Column *column = columns_find(columns, name);

		appendStringInfo(&names, "%s%s", i > 0 ? ", " : "", quote_identifier(name));
		appendStringInfo(&values, "%s%s", i > 0 ? ", " : "", quote_identifier(name));
		if (column != NULL && bms_is_member(i, untyped))
			appendStringInfo(&values, "::%s", columns_base_type_name(column->type));
	}
	if (desc->natts == 0)
		return psprintf("INSERT INTO %s SELECT FROM items", writer->name);
	return psprintf("INSERT INTO %s (%s) SELECT %s FROM items", writer->name, names.data,
					values.data);
}

static void
set_table_shape(Writer *base, TupleDesc desc, Bitmapset *untyped)
{
	TableWriter *writer = (TableWriter *) base;
	MemoryContext caller;

	MemoryContextReset(writer->shape_context);
	caller = MemoryContextSwitchTo(writer->shape_context);
	writer->insert = statement_parse_own(insert_command(writer, desc, untyped), writer->bindings);
	statement_set_items(writer->insert, desc);
	MemoryContextSwitchTo(caller);

	/* A wrong column or type is the step's fault, and must not wait for an item. */
	(void) statement_analyze(writer->insert);
}

static int64
write_table(Writer *base, ItemRange *range)
{
	TableWriter *writer = (TableWriter *) base;

	lock_target(writer);
	return (int64) bulk_insert_run(writer->bulk, writer->insert, range);
}

static void
screen_table(Writer *base, ItemRange *range, bool *suspects)
{
	TableWriter *writer = (TableWriter *) base;

	lock_target(writer);
	screen_insert(writer->insert, range, suspects);
}

static Jsonb *
save_table(Writer *base)
{
	TableWriter *writer = (TableWriter *) base;
	JsonbParseState *state = json_begin();

	json_add_text(state, "target", writer->name);
	json_add_datum(state, "oid", Int64GetDatum(writer->table), false, INT8OID);
	json_add_text(state, "oid_space", writer->oid_space);
	json_add_datum(state, "storage", Int64GetDatum(writer->storage), false, INT8OID);
	return json_end(state);
}

Writer *
table_writer_create(Jsonb *options, const Bindings *bindings)
{
	static bool registered = false;
	TableWriter *writer = palloc0(sizeof(TableWriter));

	if (!registered)
		CacheRegisterRelcacheCallback(count_invalidation, 0);
	registered = true;

	writer->base = (Writer){target_columns, restore_table, set_table_shape,
							write_table,	screen_table,  save_table};
	writer->target = json_require_text(options, "target");
	(void) parse_target(writer->target);
	writer->bindings = bindings;
	writer->context = CurrentMemoryContext;
	writer->shape_context = AllocSetContextCreate(CurrentMemoryContext, "batch insert",
												  ALLOCSET_SMALL_SIZES);
	writer->bulk = bulk_insert_create();
	return &writer->base;
}
