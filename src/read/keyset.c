/*
 * keyset.c
 *	  Takes the rows after the last key that is done, up to the highest at the start.
 *
 * A chunk's range is narrowed up to twice before its rows are read.  With a filter
 * it ends at a horizon, some number of keys ahead, so that a chunk takes no longer
 * where few rows match; so it does for SQL that sorts (key_plan.c).
 * With locks it ends at the last row that is wanted, as
 * found without them: LIMIT ... FOR UPDATE can return a row whose key has moved,
 * and a checkpoint taken from that would jump over others.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "optimizer/optimizer.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "exec/subxact.h"
#include "read/dense_keys.h"
#include "read/key_plan.h"
#include "read/index_places.h"
#include "read/keyset.h"
#include "read/keyset_state.h"
#include "value/json.h"

/* The horizon moves by as many keys as can be filtered in about this time. */
#define HORIZON_USECS 100000
#define FIRST_HORIZON_KEYS 8192
#define HORIZON_GROWTH 8

/* A gap in the keys takes no time, and so says nothing of what follows it. */
#define MAX_HORIZON_KEYS 2000000

typedef struct LastKey
{
	const Key *key;
	int64 wanted;		/* still */
	bool may_skip;		/* so that rows that are gone count too */
	PlanState *to_skip; /* the scan that is about to give its first row; or NULL */
	Items items;
} LastKey;

static bool
keep_last_key(TupleTableSlot *row, void *argument)
{
	LastKey *last = argument;
	Items *items = &last->items;

	if (last->to_skip != NULL)
		last->wanted -= places_skip(last->to_skip, last->wanted);
	last->to_skip = NULL;
	if (--last->wanted > 0)
		return true;
	slot_getallattrs(row);
	for (int i = 0; i < items->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(items->desc, i);

		items->nulls[i] = row->tts_isnull[i];
		items->values[i] = column->attbyval || items->nulls[i] ?
							   row->tts_values[i] :
							   arena_copy_datum(&items->arena, row->tts_values[i], column->attlen);
	}
	return false;
}

static void
begin_keys(QueryDesc *query, void *argument)
{
	LastKey *last = argument;

	last->to_skip = last->may_skip && IsA(query->planstate, LimitState) ?
						outerPlanState(query->planstate) :
						NULL;
	if (!columns_have_same_types(last->key->desc, query->tupDesc))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the type of the key has changed while the step was running"));
}

/*
 * With no statistics, or old ones, the planner takes a range for a small one, and would sort
 * all that is left for each chunk.  Only up to a horizon may it use a filter's own index.
 */
static const char *
avoided_plan(const Keyset *keyset, bool is_filtered_to_horizon)
{
	return is_filtered_to_horizon || keyset->has_own_sorts ? NULL : "enable_sort";
}

static KeyValue
find_key(Keyset *keyset, RangeStatement *keys, KeyRange range, int64 count, bool may_skip)
{
	LastKey last = {keyset->key, count, may_skip};
	StatementCall call = {NULL, begin_keys, keep_last_key, &last,
						  .planned_without =
							  keys == keyset->origin_keys ?
								  "enable_sort" :
								  avoided_plan(keyset, keys == keyset->matching_keys &&
														   key_is_given(keyset->position.horizon))};

	items_init(&last.items);
	items_reset(&last.items, keyset->key->desc);
	items_grow(&last.items);
	(void) key_range_run(keys, range, count, &call);
	return last.wanted > 0 ? (KeyValue){0} : key_of_item(&last.items, 0);
}

/* Returns the last of so many keys that the statement gives, or none if it has fewer. */
KeyValue
keyset_find_key(Keyset *keyset, RangeStatement *keys, KeyRange range, int64 count)
{
	return find_key(keyset, keys, range, count, false);
}

KeyValue
keyset_narrow(Keyset *keyset, RangeStatement *keys, KeyRange range, int64 count)
{
	KeyValue end = keyset_find_key(keyset, keys, range, count);

	return key_is_given(end) ? end : range.upper;
}

/* Returns a key that is about so many ahead, whatever the filter says. */
KeyValue
keyset_look_ahead(Keyset *keyset, KeyRange range, int64 count)
{
	KeyValue end = dense_keys_jump(keyset, range, count);
	RangeStatement *keys = keyset->origin_keys != NULL ? keyset->origin_keys : keyset->all_keys;

	if (!key_is_given(end))
		end = find_key(keyset, keys, range, count, true);
	return key_is_given(end) ? end : range.upper;
}

static KeyValue
find_horizon(Keyset *keyset, KeyRange range, int64 least)
{
	double keys = (double) keyset->horizon_keys;
	double keys_per_row = keys / (double) Max(keyset->horizon_rows, 1);

	if (keyset->horizon_usecs > 0)
		keys *= Min(HORIZON_GROWTH, (double) HORIZON_USECS / (double) keyset->horizon_usecs);
	keys = Max(Min(keys, MAX_HORIZON_KEYS), (double) least);

	/* SQL that sorts may work through to the horizon for each chunk, so that is two chunks away. */
	if (keyset->origin_keys != NULL)
		keys = Min(keys, 2 * (double) least * keys_per_row);
	keyset->horizon_keys = Max((int64) keys, 1);
	keyset->horizon_usecs = keyset->horizon_rows = 0;
	return keyset_look_ahead(keyset, range, keyset->horizon_keys);
}

static void
begin_rows(QueryDesc *query, void *keyset)
{
	row_collector_on_plan(query, ((Keyset *) keyset)->collector);
	page_fetch_for_reader(query->planstate, &((Keyset *) keyset)->pages);
}

static bool
take_row(TupleTableSlot *row, void *keyset)
{
	return row_collector_on_row(row, ((Keyset *) keyset)->collector);
}

static void
read_range(Keyset *keyset, ChunkLimits limits)
{
	Position *position = &keyset->position;
	RowCollector *collector = keyset->collector;
	bool is_cut = key_is_given(keyset->bound);
	KeyRange range = {position->after, is_cut ? keyset->bound : position->highest};
	bool is_filtered = keyset->source->filter != keyset->source->key_filter;
	bool is_locked = row_source_is_locked(keyset->source);
	int64 wanted = is_locked ? ALL_ROWS : limits.records;
	int64 count = 0;

	if ((is_filtered || keyset->origin_keys != NULL) && !is_cut)
	{
		if (!key_is_given(position->horizon))
			position->horizon = find_horizon(keyset, range, limits.records);
		range.upper = position->horizon;
	}
	if (is_locked)
		range.upper = keyset_narrow(keyset, keyset->matching_keys, range, limits.records);
	if (!keyset->source->may_count_keys || !dense_keys_count(keyset, range))
		count =
			key_range_run(keyset->rows, range, wanted,
						  &(StatementCall){NULL, begin_rows, take_row, keyset,
										   .snapshot = keyset->snapshot,
										   .planned_without = avoided_plan(keyset, is_filtered)});
	keyset->end = collector->is_full || count >= wanted ?
					  key_of_item(&collector->keys, collector->keys.count - 1) :
					  range.upper;
}

/* Under one snapshot, no part sees what writing the earlier ones has done. */
static void
begin_chunk(Keyset *keyset)
{
	if (keyset->source->origin != NULL)
		table_ref_lock(keyset->source->origin);
	keyset->position = keyset->committed;
	keyset->pages = (PageReader){keyset->collector};
	if (!keyset->base.can_pass)
		return;
	PushCopiedSnapshot(GetTransactionSnapshot());
	keyset->snapshot = RegisterSnapshot(GetActiveSnapshot());
	PopActiveSnapshot();
}

/*
 * Each part is a statement, whose end would also disarm the timeout of the one that writes.
 * A partition could be rewritten between the snapshot and its lock, and would seem empty.
 */
static bool
suits_parts(const Keyset *keyset)
{
	const RowSource *source = keyset->source;

	return keyset->may_have_parts && !keyset->pages.works_ahead && StatementTimeout == 0 &&
		   !row_source_is_locked(source) && !has_subclass(source->origin->oid);
}

static void
read_keyset(Reader *base, Chunk *chunk, ChunkLimits limits)
{
	Keyset *keyset = (Keyset *) base;
	Position *position = &keyset->position;
	TimestampTz start = GetCurrentTimestamp();

	if (!keyset->has_passed)
		begin_chunk(keyset);
	row_collector_begin(keyset->collector, chunk, limits);
	if (!key_is_given(position->highest))
		position->highest = keyset_find_key(keyset, keyset->highest_key, (KeyRange){0}, 1);

	chunk->ends_input = true;
	keyset->end = position->after;
	if (!key_is_given(position->highest))
		return;
	read_range(keyset, limits);
	chunk->ends_input = key_equal(keyset->key, keyset->end, position->highest);
	chunk->ends_cut = key_is_given(keyset->bound) &&
					  key_equal(keyset->key, keyset->end, keyset->bound);
	keyset->horizon_usecs += GetCurrentTimestamp() - start;
	keyset->horizon_rows += chunk->items.count;
	base->can_pass = suits_parts(keyset);
}

static void
advance(Keyset *keyset)
{
	Position *position = &keyset->position;

	position->after = keyset->end;
	if (key_is_given(position->horizon) &&
		key_equal(keyset->key, position->after, position->horizon))
		position->horizon = (KeyValue){0};
}

static Position
copy_position(const Key *key, Position position)
{
	return (Position){key_copy(key, position.after), key_copy(key, position.highest),
					  key_copy(key, position.horizon)};
}

static void
pass_keyset(Reader *base, Chunk *chunk)
{
	Keyset *keyset = (Keyset *) base;
	MemoryContext caller = MemoryContextSwitchTo(CurTransactionContext);

	advance(keyset);
	keyset->position = copy_position(keyset->key, keyset->position);
	keyset->has_passed = true;
	MemoryContextSwitchTo(caller);
}

static RangeStatement *
prepare(Keyset *keyset, const char *text)
{
	return key_range_prepare(statement_parse_own(text, keyset->source->bindings), keyset->key,
							 keyset->source->alias);
}

static RangeStatement *
prepare_keys(Keyset *keyset, const char *filter, const char *direction)
{
	const RowSource *source = keyset->source;

	return prepare(keyset,
				   psprintf("%s ORDER BY %s LIMIT $1", row_source_select_keys(source, filter),
							row_source_names(source->key, source->alias, direction)));
}

static void
lock_what_was_written(Keyset *keyset)
{
	RowSource *source = keyset->source;

	if (row_source_lock_written(source))
	{
		MemoryContext caller;

		PushActiveSnapshot(GetTransactionSnapshot());
		keyset_require_lockable(source);
		caller = MemoryContextSwitchTo(keyset->context);
		keyset->rows = prepare(keyset, row_source_select_chunk(source));
		MemoryContextSwitchTo(caller);
		PopActiveSnapshot();
		chunk_redo();
	}
}

/* Returns a state, or a slice, which has the same form. */
Jsonb *
keyset_describe(const Keyset *keyset, Position position)
{
	JsonbParseState *state = reader_begin_state(keyset->source->name);

	json_add_text(state, "key", keyset->key_description);
	key_add_to_json(state, "after", keyset->key, position.after);
	key_add_to_json(state, "highest", keyset->key, position.highest);
	if (keyset->source->origin != NULL)
		json_add_jsonb(state, "table", table_ref_state(keyset->source->origin));
	return json_end(state);
}

static Jsonb *
save_keyset(Reader *base, Chunk *chunk, int count)
{
	Keyset *keyset = (Keyset *) base;
	Position *position = &keyset->position;

	UnregisterSnapshot(keyset->snapshot);
	if (count < chunk->items.count)
		keyset->end = count > 0 ? key_of_item(&keyset->collector->keys, count - 1) :
								  position->after;
	if (!key_is_given(keyset->end))
		return NULL;
	lock_what_was_written(keyset);
	if (keyset->guard != NULL)
		key_guard_check(keyset->guard, (KeyRange){keyset->committed.after, keyset->end},
						position->highest);

	keyset_estimate_share(keyset, chunk);
	advance(keyset);
	return keyset_describe(keyset, *position);
}

/* Sets what is committed, and copies both. */
void
keyset_move(Keyset *keyset, Position position, KeyValue bound)
{
	MemoryContext old = keyset->committed_context;
	MemoryContext caller;

	keyset->committed_context = AllocSetContextCreate(keyset->context, "batch position",
													  ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(keyset->committed_context);
	keyset->committed = copy_position(keyset->key, position);
	keyset->bound = key_copy(keyset->key, bound);
	MemoryContextSwitchTo(caller);
	if (old != NULL)
		MemoryContextDelete(old);
}

static void
end_keyset_chunk(Reader *base, bool committed)
{
	Keyset *keyset = (Keyset *) base;
	TableRef *origin = keyset->source->origin;

	keyset->snapshot = NULL;
	keyset->has_passed = false;
	if (!committed)
		return;
	keyset_move(keyset, keyset->position, keyset->bound);
	if (origin != NULL)
		table_ref_remember(origin);
}

static void
restore(Keyset *keyset, Jsonb *state)
{
	TableRef *origin = keyset->source->origin;

	if (strcmp(json_require_text(state, "key"), keyset->key_description) != 0)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot continue the step with another key"),
				errdetail("It has read in the order of (%s), but its key is now (%s).",
						  json_require_text(state, "key"), keyset->key_description));
	if (origin != NULL && json_get(state, "table") != NULL)
		table_ref_restore(origin, json_require_object(state, "table"));
	keyset_move(keyset,
				(Position){key_from_json(state, "after", keyset->key),
						   key_from_json(state, "highest", keyset->key)},
				(KeyValue){0});
}

/* The user's SQL, in a subquery or a view, may need the planner to be free to sort. */
static void
inspect_select(Keyset *keyset, bool is_written)
{
	const RowSource *source = keyset->source;
	Node *queries = key_plan_queries(source);

	keyset->has_own_sorts = key_plan_may_sort(queries);
	keyset->may_have_parts = is_written && source->origin != NULL && !source->may_count_keys &&
							 !contain_volatile_functions(queries);
}

static void
open_keyset(Reader *base, const ReaderStep *step)
{
	Keyset *keyset = (Keyset *) base;
	RowSource *source = keyset->source;
	char *origin_keys;

	keyset->key = key_create(source->has_keyset ? source->key : NIL);
	keyset->key_description = columns_describe(keyset->key->desc);
	if (step->state != NULL || step->slice != NULL)
		restore(keyset, step->state != NULL ? step->state : step->slice);

	inspect_select(keyset, step->writer != NULL);
	keyset->is_slice = step->slice != NULL;
	keyset->collector = row_source_collector(source, keyset->key);
	keyset->guard = key_guard_create(source);
	keyset->highest_key = prepare_keys(keyset, NULL, " DESC");
	keyset->all_keys = prepare_keys(keyset, source->key_filter, "");
	keyset->matching_keys = prepare_keys(keyset, source->filter, "");
	if (keyset->has_own_sorts && (origin_keys = key_plan_origin_keys(source)) != NULL)
		keyset->origin_keys = prepare(keyset, origin_keys);
	keyset->rows = prepare(keyset, row_source_select_chunk(source));
}

static void
plan_locking(void *argument)
{
	const RowSource *source = argument;
	Statement *select =
		statement_variant(statement_parse_own(row_source_select_chunk(source), source->bindings),
						  key_range_no_condition(), list_make1_oid(INT8OID));

	(void) pg_plan_queries(pg_rewrite_query(statement_analyze(select)), "", 0, NULL);
}

/* Some refusals come only from the planner. */
void
keyset_require_lockable(const RowSource *source)
{
	ErrorData *error = subxact_try(plan_locking, unconstify(RowSource *, source), SUBXACT_DISCARD);

	if (error != NULL && error->sqlerrcode != ERRCODE_FEATURE_NOT_SUPPORTED)
		ReThrowError(error);
	if (error != NULL)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot lock the reader's rows"),
				errdetail_internal("%s.", error->message),
				errhint("A step that writes to its source locks what it reads, so that no other "
						"change is lost.  If it need not, pass lock => false."));
}

Reader *
keyset_create(RowSource *source)
{
	Keyset *keyset = palloc0(sizeof(Keyset));

	keyset->base = (Reader){NULL,		 open_keyset,	   read_keyset,
							save_keyset, end_keyset_chunk, .pass = pass_keyset};
	keyset_make_shareable(&keyset->base);
	keyset->source = source;
	keyset->context = CurrentMemoryContext;
	keyset->horizon_keys = keyset->horizon_rows = FIRST_HORIZON_KEYS;
	return &keyset->base;
}
