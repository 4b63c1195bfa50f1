/*
 * key.h
 *	  The columns by which a table or a query is cut into ranges.
 *
 * Keys sort as ORDER BY does by default, with NULL last.  They may repeat.
 */
#ifndef BATCH_KEY_H
#define BATCH_KEY_H

#include "access/stratnum.h"
#include "fmgr.h"
#include "utils/jsonb.h"

#include "exec/chunk.h"

typedef struct KeyColumn
{
	FmgrInfo equality;
	Datum mask; /* the bits that equal values share; or 0 if the function must tell */
	Oid family; /* of its type's default B-tree operators */
	List *operators[BTMaxStrategyNumber + 1]; /* their qualified names, by strategy */
} KeyColumn;

typedef struct Key
{
	TupleDesc desc;
	KeyColumn columns[FLEXIBLE_ARRAY_MEMBER];
} Key;

/* One value of a key; all zeros for none */
typedef struct KeyValue
{
	Datum *values;
	bool *nulls;
} KeyValue;

extern Key *key_create(List *columns);
extern KeyValue key_copy(const Key *key, KeyValue value);

extern void key_add_to_json(JsonbParseState *object, const char *name, const Key *key,
							KeyValue value);
extern KeyValue key_from_json(Jsonb *object, const char *name, const Key *key);

static inline KeyValue
key_of_item(const Items *keys, int index)
{
	return (KeyValue){items_values(keys, index), items_nulls(keys, index)};
}

static inline bool
key_is_given(KeyValue value)
{
	return value.values != NULL;
}

/* NULL equals NULL. */
static inline bool
key_column_equal(Key *key, int column, KeyValue a, KeyValue b)
{
	if (a.nulls[column] || b.nulls[column])
		return a.nulls[column] == b.nulls[column];
	if (key->columns[column].mask != 0)
		return ((a.values[column] ^ b.values[column]) & key->columns[column].mask) == 0;
	return DatumGetBool(FunctionCall2Coll(&key->columns[column].equality,
										  TupleDescAttr(key->desc, column)->attcollation,
										  a.values[column], b.values[column]));
}

/* Neighbours differ most often in their last column. */
static inline bool
key_equal(Key *key, KeyValue a, KeyValue b)
{
	int column = key->desc->natts - 1;

	while (column >= 0 && key_column_equal(key, column, a, b))
		column--;
	return column < 0;
}

#endif
