/*
 * dense_keys.c
 *	  Finds the end of a range by addition, where most of its keys exist.
 *
 * That spares reading the index twice, which would add a sixth to a DELETE, and which
 * workers could only do one at a time.  A DML step's statement runs from a chunk's first
 * key to its last, so even keys without a row do no harm there.  Only the last few keys
 * are read, to see that they are dense; if not, all are, which jumps over any gap.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "read/dense_keys.h"
#include "read/row_runs.h"

/* So many keys are read, of which at least every other must exist. */
#define SAMPLE_KEYS 250

static Oid
type_of(const Key *key)
{
	return key->desc->natts == 1 ? TupleDescAttr(key->desc, 0)->atttypid : InvalidOid;
}

static int64
number_of(const Key *key, KeyValue value)
{
	return type_of(key) == INT4OID ? DatumGetInt32(value.values[0]) :
									 DatumGetInt64(value.values[0]);
}

static Datum
datum_of(const Key *key, int64 number)
{
	return type_of(key) == INT4OID ? Int32GetDatum((int32) number) : Int64GetDatum(number);
}

/* Returns 0 if it is not between two numbers. */
static uint64
width_of(const Key *key, KeyRange range)
{
	if ((type_of(key) != INT4OID && type_of(key) != INT8OID) || !key_is_given(range.lower) ||
		range.lower.nulls[0] || range.upper.nulls[0])
		return 0;
	return (uint64) number_of(key, range.upper) - (uint64) number_of(key, range.lower);
}

static KeyValue
key_of(const Key *key, int64 number)
{
	Datum value = datum_of(key, number);

	return key_copy(key, (KeyValue){&value, &(bool){false}});
}

/* Returns the key that is so far into the range, or its end; or none, if the keys must be read. */
KeyValue
dense_keys_jump(Keyset *keyset, KeyRange range, int64 count)
{
	const Key *key = keyset->key;
	int64 width = (int64) Min(width_of(key, range), (uint64) count);
	int64 end;
	KeyRange sample;
	KeyValue last;

	if (width < 4 * SAMPLE_KEYS)
		return (KeyValue){0};
	end = number_of(key, range.lower) + width;
	sample = (KeyRange){key_of(key, end - 2 * SAMPLE_KEYS), key_of(key, end)};
	last = keyset_find_key(keyset, keyset->all_keys, sample, SAMPLE_KEYS);

	/* If the keys outnumber their range, they repeat. */
	if (!key_is_given(last) || width_of(key, (KeyRange){sample.lower, last}) < SAMPLE_KEYS)
		return (KeyValue){0};
	return sample.upper;
}

/* Fills the chunk with keys that may have no row, or returns false. */
bool
dense_keys_count(Keyset *keyset, KeyRange range)
{
	RowCollector *collector = keyset->collector;
	KeyValue end = dense_keys_jump(keyset, range, collector->limits.records);

	if (!key_is_given(end))
		return false;
	row_runs_add_numbers(collector, number_of(keyset->key, range.lower) + 1,
						 (int) width_of(keyset->key, (KeyRange){range.lower, end}));
	return true;
}
