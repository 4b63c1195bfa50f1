/*
 * keyset_extent.c
 *	  Estimates how far a chunk takes a keyset reader, without counting the rows.
 *
 * An integer key is taken to be spread evenly, which also serves a filter and a
 * partition's range.  For any other, the planner guesses at the number of rows.
 */
#include "postgres.h"

#include "tcop/tcopprot.h"
#include "utils/snapmgr.h"

#include "read/keyset_state.h"

static bool
get_integer(const Keyset *keyset, KeyValue key, double *number)
{
	Oid type = TupleDescAttr(keyset->key->desc, 0)->atttypid;

	if (keyset->key->desc->natts != 1 || key.nulls[0] || (type != INT4OID && type != INT8OID))
		return false;
	*number = type == INT4OID ? DatumGetInt32(key.values[0]) :
								(double) DatumGetInt64(key.values[0]);
	return true;
}

static double
estimate_rows(const RowSource *source)
{
	Statement *select = statement_parse_own(row_source_select_all(source), source->bindings);
	List *plans;

	PushActiveSnapshot(GetTransactionSnapshot());
	plans = pg_plan_queries(pg_rewrite_query(statement_analyze(select)), "", 0,
							source->bindings->values);
	PopActiveSnapshot();
	return linitial_node(PlannedStmt, plans)->planTree->plan_rows;
}

/* Before the position moves on to the chunk's end */
void
keyset_estimate_share(Keyset *keyset, Chunk *chunk)
{
	KeyValue after = keyset->committed.after;
	bool has_begun = key_is_given(after);
	double begin;
	double end;
	double highest;

	if (chunk->ends_input || (!has_begun && chunk->items.count == 0))
		return;
	if (get_integer(keyset, has_begun ? after : key_of_item(&keyset->collector->keys, 0), &begin) &&
		get_integer(keyset, keyset->end, &end) &&
		get_integer(keyset, keyset->position.highest, &highest))
	{
		begin -= !has_begun;
		chunk->share_of_rest = (end - begin) / Max(highest - begin, 1);
	}
	else if (!keyset->is_slice)
	{
		if (keyset->expected_rows == 0)
			keyset->expected_rows = estimate_rows(keyset->source);
		chunk->expected_records = keyset->expected_rows;
	}
}
