/*
 * table_ref.c
 *	  Notices a table being swapped or truncated between two chunks.
 *
 * A checkpoint is true only together with the rows that it counts.  So it holds
 * what the table was when they were written, to be compared with what it is now.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "compat.h"
#include "exec/table_ref.h"
#include "value/json.h"

static uint64 invalidations = 1;

static void
count_invalidation(Datum argument, Oid relation)
{
	invalidations++;
}

static RangeVar *
parse_name(const char *name)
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
table_ref_find(const char *name, LOCKMODE lock)
{
	return RangeVarGetRelid(parse_name(name), lock, false);
}

char *
table_ref_qualified_name(Oid table)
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

/* Checks only the name's syntax.  Lives as long as the current memory context. */
TableRef *
table_ref_create(const char *name)
{
	static bool registered = false;
	TableRef *table = palloc(sizeof(TableRef));

	if (!registered)
		CacheRegisterRelcacheCallback(count_invalidation, 0);
	registered = true;

	(void) parse_name(name);
	*table = (TableRef){.given_name = name, .empty_storage = -1, .context = CurrentMemoryContext};
	return table;
}

/* Locks the table.  Returns true if it may have changed since the last call. */
bool
table_ref_lock(TableRef *table, LOCKMODE lock)
{
	Oid oid;
	bool is_empty;

	if (OidIsValid(table->oid))
		LockRelationOid(table->oid, lock);
	if (table->invalidations == invalidations)
		return false;

	oid = table_ref_find(table->given_name, lock);
	if (OidIsValid(table->oid) && oid != table->oid)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table %s has been replaced by another of that name", table->name));
	table->storage = inspect_storage(oid, &is_empty);
	if (is_empty)
		table->empty_storage = table->storage;
	if (!OidIsValid(table->oid))
	{
		table->name = MemoryContextStrdup(table->context, table_ref_qualified_name(oid));
		table->oid_space = MemoryContextStrdup(table->context, current_oid_space());
		table->oid = oid;
	}
	table->invalidations = invalidations;
	return true;
}

/* Describes the table as it was when last locked, for a checkpoint. */
Jsonb *
table_ref_state(const TableRef *table)
{
	JsonbParseState *state = json_begin();

	json_add_text(state, "table", table->name);
	json_add_text(state, "oid_space", table->oid_space);
	json_add_datum(state, "oid", Int64GetDatum(table->oid), false, INT8OID);
	json_add_datum(state, "storage", Int64GetDatum(table->storage), false, INT8OID);
	return json_end(state);
}

/*
 * Returns NULL, or a sentence on why the rows that were written under that state
 * are not in the table.  One that was refilled after TRUNCATE cannot be told from
 * one that VACUUM FULL has rewritten.
 */
const char *
table_ref_compare(const TableRef *table, Jsonb *state)
{
	const char *name = json_require_text(state, "table");

	if (strcmp(name, table->name) != 0)
		return psprintf("The step has already written to table %s.", name);
	if (strcmp(json_require_text(state, "oid_space"), table->oid_space) == 0 &&
		(Oid) json_get_number(state, "oid", 0, 0, OID_MAX) != table->oid)
		return psprintf("Table %s has been replaced by another of that name.", name);
	if (table->storage == table->empty_storage &&
		(int64) json_get_number(state, "storage", 0, 0, 0x1p53) != table->storage)
		return psprintf("Table %s has been emptied since the step wrote rows to it.", name);
	return NULL;
}
