/*
 * dense_keys.c
 *	  Makes up the keys of a DML step's chunk, where most of them exist.
 *
 * The statement runs from a chunk's first key to its last, so a key without a row
 * does no harm, and reading the index twice would add a sixth to a DELETE.  Every few
 * chunks the keys are read after all, which jumps over any gap.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "read/dense_keys.h"

#define CHUNKS_BETWEEN_READS 8

/* Fewer say too little about those that follow. */
#define LEAST_KEYS 1000

static bool
is_int4(const RowCollector *collector)
{
	return TupleDescAttr(collector->key->desc, 0)->atttypid == INT4OID;
}

static int64
number_of(const RowCollector *collector, KeyValue key)
{
	return is_int4(collector) ? DatumGetInt32(key.values[0]) : DatumGetInt64(key.values[0]);
}

/* For a chunk of keys that have been read */
void
dense_keys_observe(DenseKeys *dense, const RowCollector *collector)
{
	const Items *keys = &collector->keys;
	KeyValue last = key_of_item(keys, Max(keys->count - 1, 0));

	if (keys->count >= LEAST_KEYS && keys->desc->natts == 1 &&
		collector->chunk->ties == TIES_NONE &&
		(is_int4(collector) || TupleDescAttr(keys->desc, 0)->atttypid == INT8OID) &&
		!last.nulls[0] &&
		((uint64) number_of(collector, last) -
		 (uint64) number_of(collector, key_of_item(keys, 0))) /
				2 <
			(uint64) keys->count)
		dense->chunks_to_count = CHUNKS_BETWEEN_READS;
}

/* Fills the chunk, or returns false.  The last keys are always read. */
bool
dense_keys_count(DenseKeys *dense, RowCollector *collector, KeyRange range)
{
	bool isnull = false;
	int64 number;
	Datum value;

	if (dense->chunks_to_count == 0 || !key_is_given(range.lower) || range.lower.nulls[0] ||
		range.upper.nulls[0])
		return false;
	number = number_of(collector, range.lower);
	if ((uint64) number_of(collector, range.upper) - (uint64) number <=
		(uint64) collector->limits.records)
		return false;
	dense->chunks_to_count--;
	do
	{
		number++;
		value = is_int4(collector) ? Int32GetDatum((int32) number) : Int64GetDatum(number);
	} while (row_collector_add(collector, &value, &isnull));
	return true;
}
