/*
 * query.c
 *	  The one helper behind all SQL on the extension's tables.
 *
 * A query runs as the extension's owner, with a search_path that no user can
 * plant anything in, and from a cached plan.  Its rows are copied to the
 * caller's memory context.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/htup_details.h"
#include "catalog/pg_namespace.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "utils/array.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/query.h"
#include "catalog/role.h"

#define MAX_ARGUMENTS 24

typedef struct CachedQuery
{
	const char *sql;
	SPIPlanPtr plan;
} CachedQuery;

/*
 * Plans are made once, often while the tables are still small, so sequential
 * scans are discouraged.  Their penalty would in turn set off JIT compilation.
 */
static const char *const query_settings[][2] = {
	{"search_path", "pg_catalog, pg_temp"},
	{"enable_seqscan", "off"},
	{"enable_bitmapscan", "off"},
	{"jit", "off"},
	{"plan_cache_mode", "force_generic_plan"},
};

bool
query_extension_exists(void)
{
	return OidIsValid(get_extension_oid("batch", true));
}

static SavedRole
become_extension_owner(void)
{
	HeapTuple schema = SearchSysCache1(NAMESPACENAME, CStringGetDatum("batch_catalog"));
	SavedRole saved;

	if (!HeapTupleIsValid(schema))
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("extension \"batch\" does not exist"));
	saved = role_assume(((Form_pg_namespace) GETSTRUCT(schema))->nspowner);
	ReleaseSysCache(schema);

	for (size_t i = 0; i < lengthof(query_settings); i++)
		(void) set_config_option(query_settings[i][0], query_settings[i][1], PGC_USERSET,
								 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	return saved;
}

static SPIPlanPtr
get_plan(const char *sql, int count, Oid *types)
{
	static HTAB *plans = NULL;
	CachedQuery *entry;
	SPIPlanPtr plan;

	if (plans == NULL)
	{
		HASHCTL control = {.keysize = sizeof(char *), .entrysize = sizeof(CachedQuery)};

		plans = hash_create("batch catalog plans", 32, &control, HASH_ELEM | HASH_BLOBS);
	}
	entry = hash_search(plans, &sql, HASH_FIND, NULL);
	if (entry != NULL)
		return entry->plan;

	plan = SPI_prepare(sql, count, types);
	if (plan == NULL || SPI_keepplan(plan) != 0)
		elog(ERROR, "could not prepare query: %s", sql);
	entry = hash_search(plans, &sql, HASH_ENTER, NULL);
	entry->plan = plan;
	return plan;
}

/* As for foreign keys, the snapshot is the latest, whatever the isolation level. */
static void
execute(const char *sql, const QueryArgument *arguments)
{
	Oid types[MAX_ARGUMENTS];
	Datum values[MAX_ARGUMENTS];
	char nulls[MAX_ARGUMENTS];
	int count = 0;
	SPIPlanPtr plan;
	int result;

	for (; arguments != NULL && OidIsValid(arguments[count].type); count++)
	{
		Assert(count < MAX_ARGUMENTS);
		types[count] = arguments[count].type;
		values[count] = arguments[count].value;
		nulls[count] = arguments[count].isnull ? 'n' : ' ';
	}
	plan = get_plan(sql, count, types);
	result = SPI_execute_snapshot(plan, values, nulls, GetLatestSnapshot(), InvalidSnapshot, false,
								  true, 0);
	if (result < 0)
		elog(ERROR, "query failed with %s: %s", SPI_result_code_string(result), sql);
}

/*
 * What our PL/pgSQL functions raise is meant for the user, who has no use for
 * their names and line numbers as its context.
 */
static void
execute_hiding_context(const char *sql, const QueryArgument *arguments, MemoryContext caller)
{
	PG_TRY();
	{
		execute(sql, arguments);
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		if (error->funcname == NULL || strcmp(error->funcname, "exec_stmt_raise") != 0)
			PG_RE_THROW();
		FlushErrorState();
		error->context = NULL;
		ThrowErrorData(error);
	}
	PG_END_TRY();
}

/* The copy outlives the snapshot, so it must not point into a TOAST table. */
static HeapTuple
copy_tuple(HeapTuple tuple, TupleDesc desc)
{
	return HeapTupleHasExternal(tuple) ? toast_flatten_tuple(tuple, desc) : heap_copytuple(tuple);
}

/* Returns a list of Row. */
List *
query_run(const char *sql, const QueryArgument *arguments)
{
	MemoryContext caller = CurrentMemoryContext;
	SavedRole saved = become_extension_owner();
	List *rows = NIL;

	SPI_connect();
	PushActiveSnapshot(GetTransactionSnapshot());
	execute_hiding_context(sql, arguments, caller);

	if (SPI_tuptable != NULL && SPI_processed > 0)
	{
		TupleDesc desc;

		MemoryContextSwitchTo(caller);
		desc = CreateTupleDescCopy(SPI_tuptable->tupdesc);
		for (uint64 i = 0; i < SPI_processed; i++)
		{
			Row *row = palloc(sizeof(Row));

			*row = (Row){copy_tuple(SPI_tuptable->vals[i], desc), desc};
			rows = lappend(rows, row);
		}
	}
	PopActiveSnapshot();
	SPI_finish();
	role_restore(saved);
	return rows;
}

Row *
query_first(const char *sql, const QueryArgument *arguments)
{
	List *rows = query_run(sql, arguments);

	return rows == NIL ? NULL : linitial(rows);
}

QueryArgument
arg_array(Oid element_type, Datum *values, bool *nulls, int count)
{
	int lower_bound = 1;
	int16 length;
	bool by_value;
	char alignment;
	ArrayType *array;

	get_typlenbyvalalign(element_type, &length, &by_value, &alignment);
	array = construct_md_array(values, nulls, 1, &count, &lower_bound, element_type, length,
							   by_value, alignment);
	return (QueryArgument){get_array_type(element_type), PointerGetDatum(array), false};
}

QueryArgument
arg_int64_array(const int64 *values, int count)
{
	Datum *datums = palloc(sizeof(Datum) * count);

	for (int i = 0; i < count; i++)
		datums[i] = Int64GetDatum(values[i]);
	return arg_array(INT8OID, datums, NULL, count);
}

Datum
row_datum(Row *row, const char *column)
{
	int number = SPI_fnumber(row->desc, column);
	bool isnull;
	Datum value;

	if (number <= 0)
		elog(ERROR, "query has no column \"%s\"", column);
	value = heap_getattr(row->tuple, number, row->desc, &isnull);
	return isnull ? (Datum) 0 : value;
}

bool
row_bool(Row *row, const char *column)
{
	return DatumGetBool(row_datum(row, column));
}

int32
row_int32(Row *row, const char *column)
{
	return DatumGetInt32(row_datum(row, column));
}

int64
row_int64(Row *row, const char *column)
{
	Datum value = row_datum(row, column);

	return value == (Datum) 0 ? 0 : DatumGetInt64(value);
}

Oid
row_oid(Row *row, const char *column)
{
	return DatumGetObjectId(row_datum(row, column));
}

char *
row_text(Row *row, const char *column)
{
	Datum value = row_datum(row, column);

	return value == (Datum) 0 ? NULL : TextDatumGetCString(value);
}

Jsonb *
row_jsonb(Row *row, const char *column)
{
	Datum value = row_datum(row, column);

	return value == (Datum) 0 ? NULL : DatumGetJsonbP(value);
}

/* For a bytea or a text that is not null.  The copy is aligned, as their contents are not. */
void
row_append_bytes(Row *row, const char *column, StringInfo bytes)
{
	bytea *source = DatumGetByteaPP(row_datum(row, column));

	appendBinaryStringInfo(bytes, VARDATA_ANY(source), (int) VARSIZE_ANY_EXHDR(source));
}
