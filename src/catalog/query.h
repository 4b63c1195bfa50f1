/*
 * query.h
 *	  Runs SQL on the extension's tables.
 */
#ifndef BATCH_QUERY_H
#define BATCH_QUERY_H

#include "access/htup.h"
#include "access/tupdesc.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"

typedef struct QueryArgument
{
	Oid type;
	Datum value;
	bool isnull;
} QueryArgument;

typedef struct Row
{
	HeapTuple tuple;
	TupleDesc desc;
} Row;

/*
 * The SQL must be a string constant, since its address finds its plan.  The
 * arguments end with one of no type; the macros below add it.
 */
extern List *query_run(const char *sql, const QueryArgument *arguments);
extern Row *query_first(const char *sql, const QueryArgument *arguments);

#define QUERY_ROWS(sql, ...) query_run(sql, (QueryArgument[]){__VA_ARGS__, {InvalidOid}})
#define QUERY_ROW(sql, ...) query_first(sql, (QueryArgument[]){__VA_ARGS__, {InvalidOid}})

static inline QueryArgument
arg_bool(bool value)
{
	return (QueryArgument){BOOLOID, BoolGetDatum(value), false};
}

static inline QueryArgument
arg_int32(int32 value)
{
	return (QueryArgument){INT4OID, Int32GetDatum(value), false};
}

static inline QueryArgument
arg_int64(int64 value)
{
	return (QueryArgument){INT8OID, Int64GetDatum(value), false};
}

/* Ids start at 1, so 0 stands for NULL in these two. */
static inline QueryArgument
arg_id(int64 id)
{
	return (QueryArgument){INT8OID, Int64GetDatum(id), id == 0};
}

static inline QueryArgument
arg_job(int32 id)
{
	return (QueryArgument){INT4OID, Int32GetDatum(id), id == 0};
}

static inline QueryArgument
arg_oid(Oid value)
{
	return (QueryArgument){OIDOID, ObjectIdGetDatum(value), false};
}

static inline QueryArgument
arg_text(const char *value)
{
	return (QueryArgument){TEXTOID, value ? CStringGetTextDatum(value) : 0, value == NULL};
}

static inline QueryArgument
arg_jsonb(Jsonb *value)
{
	return (QueryArgument){JSONBOID, PointerGetDatum(value), value == NULL};
}

static inline QueryArgument
arg_bytes(const StringInfoData *bytes)
{
	return (QueryArgument){BYTEAOID,
						   bytes ?
							   PointerGetDatum(
								   cstring_to_text_with_len(bytes->data != NULL ? bytes->data : "",
															bytes->len)) :
							   0,
						   bytes == NULL};
}

extern QueryArgument arg_array(Oid element_type, Datum *values, bool *nulls, int count);
extern QueryArgument arg_int64_array(const int64 *values, int count);

/* A NULL gives false, 0 or NULL. */
extern Datum row_datum(Row *row, const char *column);
extern bool row_bool(Row *row, const char *column);
extern int32 row_int32(Row *row, const char *column);
extern int64 row_int64(Row *row, const char *column);
extern Oid row_oid(Row *row, const char *column);
extern char *row_text(Row *row, const char *column);
extern Jsonb *row_jsonb(Row *row, const char *column);
extern void row_append_bytes(Row *row, const char *column, StringInfo bytes);

extern bool query_extension_exists(void);

#endif
