/*
 * key.c
 *	  Compares, copies and stores the values of a key.
 *
 * key_range.c turns them into conditions.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/nbtree.h"
#include "catalog/pg_operator.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "exec/columns.h"
#include "exec/key.h"
#include "value/canonical.h"
#include "value/json.h"

/* Under the job's search_path, a bare ">" might not be the one that ORDER BY agrees with. */
static List *
qualified_operator(Oid operator)
{
	HeapTuple tuple = SearchSysCache1(OPEROID, ObjectIdGetDatum(operator));
	Form_pg_operator form;
	List *name;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for operator %u", operator);
	form = (Form_pg_operator) GETSTRUCT(tuple);
	name = list_make2(makeString(get_namespace_name(form->oprnamespace)),
					  makeString(pstrdup(NameStr(form->oprname))));
	ReleaseSysCache(tuple);
	return name;
}

static void
find_operators(KeyColumn *key_column, const Column *column)
{
	TypeCacheEntry *type = lookup_type_cache(column->type, TYPECACHE_BTREE_OPFAMILY |
															   TYPECACHE_LT_OPR | TYPECACHE_EQ_OPR);

	/* IS NULL holds for a row of nulls too, which does not sort as one. */
	if (type_is_rowtype(column->type))
		ereport(ERROR,
				errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("cannot use column \"%s\" as a key", column->name),
				errdetail("It is of a composite type."));
	if (!OidIsValid(type->lt_opr) || !OidIsValid(type->eq_opr))
		ereport(ERROR,
				errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("cannot use column \"%s\" as a key", column->name),
				errdetail("Values of type %s cannot be sorted.", format_type_be(column->type)));
	fmgr_info(get_opcode(type->eq_opr), &key_column->equality);

	/* An OID's sign is extended when it is fetched from a row, but not when it is parsed. */
	if (type->typbyval &&
		get_opfamily_proc(type->btree_opf, type->btree_opintype, type->btree_opintype,
						  BTEQUALIMAGE_PROC) == F_BTEQUALIMAGE)
		key_column->mask = ~(Datum) 0 >> (BITS_PER_BYTE * (sizeof(Datum) - type->typlen));
	key_column->family = type->btree_opf;
	for (int16 strategy = 1; strategy <= BTMaxStrategyNumber; strategy++)
		key_column->operators[strategy] =
			qualified_operator(get_opfamily_member(type->btree_opf, type->btree_opintype,
												   type->btree_opintype, strategy));
}

/* Takes a list of Column.  Lives as long as the current memory context. */
Key *
key_create(List *columns)
{
	Key *key = palloc0(offsetof(Key, columns) + sizeof(KeyColumn) * list_length(columns));
	ListCell *cell;

	if (list_length(columns) > INDEX_MAX_KEYS)
		ereport(ERROR,
				errcode(ERRCODE_TOO_MANY_COLUMNS),
				errmsg("a key can have at most %d columns", INDEX_MAX_KEYS));
	key->desc = columns_to_desc(columns);
	foreach(cell, columns)
		find_operators(&key->columns[foreach_current_index(cell)], lfirst(cell));
	return key;
}

static KeyValue
allocate(const Key *key)
{
	return (KeyValue){palloc0(sizeof(Datum) * key->desc->natts), palloc(key->desc->natts)};
}

KeyValue
key_copy(const Key *key, KeyValue value)
{
	KeyValue copy;

	if (!key_is_given(value))
		return value;
	copy = allocate(key);
	for (int i = 0; i < key->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(key->desc, i);

		copy.nulls[i] = value.nulls[i];
		if (!value.nulls[i])
			copy.values[i] = column->attlen == -1 ?
								 PointerGetDatum(PG_DETOAST_DATUM_COPY(value.values[i])) :
								 datumCopy(value.values[i], column->attbyval, column->attlen);
	}
	return copy;
}

/* Adds an object with the text of each column that is not null; or nothing, for no value. */
void
key_add_to_json(JsonbParseState *object, const char *name, const Key *key, KeyValue value)
{
	JsonbParseState *columns;
	int level;

	if (!key_is_given(value))
		return;
	columns = json_begin();
	level = canonical_begin();
	for (int i = 0; i < key->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(key->desc, i);

		if (!value.nulls[i])
			json_add_text(columns, NameStr(column->attname),
						  canonical_text(value.values[i], column->atttypid));
	}
	canonical_end(level);
	json_add_jsonb(object, name, json_end(columns));
}

KeyValue
key_from_json(Jsonb *object, const char *name, const Key *key)
{
	KeyValue value = {0};

	if (json_get(object, name) == NULL)
		return value;
	value = allocate(key);
	for (int i = 0; i < key->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(key->desc, i);
		char *text = json_get_text(json_require_object(object, name), NameStr(column->attname));

		value.nulls[i] = text == NULL;
		if (text != NULL)
			value.values[i] = canonical_value(text, column->atttypid, column->atttypmod);
	}
	return value;
}
