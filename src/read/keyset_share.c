/*
 * keyset_share.c
 *	  Cuts a key's range into pieces, for workers or for partitions.
 *
 * A place is the last key that is taken, and the highest.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "read/keyset_state.h"

static void
append_key(StringInfo place, const Key *key, KeyValue value)
{
	for (int i = 0; i < key->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(key->desc, i);
		char *end;

		appendBinaryStringInfo(place, (char *) &column->atttypid, sizeof(Oid));
		enlargeStringInfo(place, (int) datumEstimateSpace(value.values[i], value.nulls[i],
														  column->attbyval, column->attlen));
		end = place->data + place->len;
		datumSerialize(value.values[i], value.nulls[i], column->attbyval, column->attlen, &end);
		place->len = (int) (end - place->data);
	}
}

static Position
read_place(const Key *key, StringInfo place)
{
	int count = key->desc->natts;
	Datum *values = palloc(sizeof(Datum) * 2 * count);
	bool *nulls = palloc(sizeof(bool) * 2 * count);
	char *next = place->data;

	for (int i = 0; i < 2 * count; i++)
	{
		/* Each worker has looked the source up for itself, perhaps after DDL. */
		if (memcmp(next, &TupleDescAttr(key->desc, i % count)->atttypid, sizeof(Oid)) != 0)
			ereport(ERROR,
					errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("the type of the reader's key has changed while the step was running"));
		next += sizeof(Oid);
		values[i] = datumRestore(&next, &nulls[i]);
	}
	return (Position){{values, nulls}, {values + count, nulls + count}};
}

static bool
give_place(Reader *base, StringInfo place)
{
	Keyset *keyset = (Keyset *) base;

	if (!key_is_given(keyset->committed.after))
		return false;
	append_key(place, keyset->key, keyset->committed.after);
	append_key(place, keyset->key, keyset->committed.highest);
	return true;
}

/* Unless the size is to be exact, the filter is left to the worker.  SQL that sorts always is. */
static KeyValue
find_bound(Keyset *keyset, KeyRange range, ChunkLimits limits)
{
	return limits.is_exact && keyset->origin_keys == NULL ?
			   keyset_narrow(keyset, keyset->matching_keys, range, limits.records) :
			   keyset_look_ahead(keyset, range, limits.records);
}

static bool
cut_keyset(Reader *base, StringInfo from, ChunkLimits limits, StringInfo to)
{
	Keyset *keyset = (Keyset *) base;
	Position position = from != NULL ? read_place(keyset->key, from) : keyset->committed;
	KeyValue bound = {NULL};

	if (from != NULL && !key_equal(keyset->key, position.after, position.highest))
	{
		if (keyset->source->origin != NULL)
			table_ref_lock(keyset->source->origin);
		bound = find_bound(keyset, (KeyRange){position.after, position.highest}, limits);
		append_key(to, keyset->key, bound);
		append_key(to, keyset->key, position.highest);
	}
	keyset_move(keyset, position, bound);
	return key_is_given(keyset->bound);
}

/* Cuts are exact, so a chunk always began where the last one ended. */
static bool
follow_keyset(Reader *base, StringInfo place, Chunk *chunk)
{
	Keyset *keyset = (Keyset *) base;

	if (chunk == NULL)
		keyset_move(keyset, read_place(keyset->key, place), keyset->bound);
	return true;
}

/* The slices have about the same number of keys, however those are spread. */
static List *
divide_keyset(Reader *base, int count)
{
	Keyset *keyset = (Keyset *) base;
	KeyValue highest = keyset_find_key(keyset, keyset->highest_key, (KeyRange){0}, 1);
	KeyRange rest = {.upper = highest};
	int64 keys = key_is_given(rest.upper) ?
					 key_range_run(keyset->all_keys, rest, ALL_ROWS, &(StatementCall){0}) :
					 0;
	List *slices = NIL;

	count = (int) Min(count, keys);
	for (int i = 0; i < count; i++)
	{
		KeyValue end = i == count - 1 ?
						   rest.upper :
						   keyset_narrow(keyset, keyset->all_keys, rest, (keys + i) / count);

		slices = lappend(slices, keyset_describe(keyset, (Position){rest.lower, end}));
		if (key_equal(keyset->key, end, rest.upper))
			break;
		rest.lower = end;
	}
	return slices;
}

void
keyset_make_shareable(Reader *reader)
{
	reader->place = give_place;
	reader->cut = cut_keyset;
	reader->follow = follow_keyset;
	reader->divide = divide_keyset;
}
