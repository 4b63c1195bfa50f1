/*
 * context.c
 *	  Keeps a transaction's changes to the context in memory, until it is about to commit.
 *
 * A processor may add to a total for each item, and as many versions of one row
 * would take quadratic time.  Changes go with a subtransaction that rolls back.
 */
#include "postgres.h"

#include "access/xact.h"
#include "nodes/value.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "compat.h"
#include "exec/context.h"
#include "value/canonical.h"
#include "value/json.h"

/* Of one value; every chunk of a step copies its context. */
#define MAX_VALUE_SIZE (1024 * 1024)

/* Not a ContextScope that a user can name */
#define SCOPE_EXIT_CODE (SCOPE_JOB + 1)

typedef struct Change
{
	SubTransactionId subxact;
	int scope;
	char *key;
	Jsonb *pair; /* an object of the key and its value */
} Change;

static int64 ids[2]; /* by scope */

/* Keys whose values choose the step's input, and keys that the step sets.  Lists of String. */
static List *input_keys;
static List *own_keys;
static MemoryContext keys_context;
static bool is_choosing_input;

/* These lie in the transaction's memory */
static Jsonb *stored[2]; /* NULL until they are needed */
static List *changes;

static void
forget(void)
{
	stored[SCOPE_STEP] = stored[SCOPE_JOB] = NULL;
	changes = NIL;
}

/* A procedure may commit by itself. */
static void
at_transaction_end(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_PRE_COMMIT)
		(void) context_save();
	else if (event != XACT_EVENT_PRE_PREPARE)
		forget();
	is_choosing_input = false;
}

/* Ids only grow, so those of its children are no lower than its own. */
static void
at_subtransaction_end(SubXactEvent event, SubTransactionId subxact, SubTransactionId parent,
					  void *argument)
{
	while (event == SUBXACT_EVENT_ABORT_SUB && changes != NIL &&
		   ((Change *) llast(changes))->subxact >= subxact)
		changes = list_delete_last(changes);
}

void
context_enter(int64 execution_id, int64 step_execution_id)
{
	static bool registered = false;

	if (!registered)
	{
		RegisterXactCallback(at_transaction_end, NULL);
		RegisterSubXactCallback(at_subtransaction_end, NULL);
		keys_context = AllocSetContextCreate(TopMemoryContext, "batch context keys",
											 ALLOCSET_SMALL_SIZES);
		registered = true;
	}
	forget();
	MemoryContextReset(keys_context);
	input_keys = own_keys = NIL;
	ids[SCOPE_JOB] = execution_id;
	ids[SCOPE_STEP] = step_execution_id;
}

static bool
has_key(const List *keys, const char *key)
{
	return list_member(keys, &(String){T_String, unconstify(char *, key)});
}

static void
note_key(List **keys, const char *key)
{
	MemoryContext caller;

	if (has_key(*keys, key))
		return;
	caller = MemoryContextSwitchTo(keys_context);
	*keys = lappend(*keys, makeString(pstrdup(key)));
	MemoryContextSwitchTo(caller);
}

static Change *
last_change(int scope, const char *key)
{
	for (int i = list_length(changes) - 1; i >= 0; i--)
	{
		Change *change = list_nth(changes, i);

		if (change->scope == scope && strcmp(change->key, key) == 0)
			return change;
	}
	return NULL;
}

static void
add_change(int scope, const char *key, Jsonb *pair)
{
	Change *change = last_change(scope, key);
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	if (change != NULL && change->subxact == GetCurrentSubTransactionId())
		pfree(change->pair);
	else
	{
		change = palloc(sizeof(Change));
		*change = (Change){GetCurrentSubTransactionId(), scope, pstrdup(key)};
		changes = lappend(changes, change);
	}
	change->pair = json_copy(CurrentMemoryContext, pair);
	MemoryContextSwitchTo(caller);
}

static void
require_scope(ContextScope scope, const char *function)
{
	if (ids[scope] == 0)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				ids[SCOPE_JOB] == 0 ? errmsg("batch.%s() can only be called inside a job", function) :
				errmsg("batch.%s() was called outside a step", function),
				ids[SCOPE_JOB] == 0 ? 0 : errhint("A listener of the job can only set the context with scope => 'job'."));
}

/* A null removes the key. */
void
context_set(ContextScope scope, const char *key, Datum value, bool isnull, Oid type)
{
	JsonbParseState *object = json_begin();
	int level;
	Jsonb *pair;

	require_scope(scope, "set_context");
	level = canonical_begin();
	json_add_datum(object, key, value, isnull, type);
	canonical_end(level);
	pair = json_end(object);
	if (VARSIZE(pair) > MAX_VALUE_SIZE)
		ereport(ERROR,
				errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("context value is larger than 1 MB"),
				errhint("Keep it in a table."));
	add_change(scope, key, pair);
	if (has_key(input_keys, key))
		note_key(&own_keys, key);
}

void
context_set_exit_code(const char *code)
{
	JsonbParseState *object = json_begin();

	require_scope(SCOPE_STEP, "set_exit_code");
	json_add_text(object, "code", code);
	add_change(SCOPE_EXIT_CODE, "code", json_end(object));
}

static Jsonb *
stored_context(ContextScope scope)
{
	if (stored[scope] == NULL)
		stored[scope] = json_copy(TopTransactionContext, contexts_get(scope, ids[scope]));
	return stored[scope];
}

/* Returns NULL if neither the step nor the job has the key. */
char *
context_get(const char *key)
{
	if (is_choosing_input)
		note_key(&input_keys, key);
	for (ContextScope scope = SCOPE_STEP; scope <= SCOPE_JOB; scope++)
	{
		Change *change = last_change(scope, key);
		Jsonb *object = change != NULL	? change->pair :
						ids[scope] != 0 ? stored_context(scope) :
										  NULL;

		if (json_get(object, key) != NULL)
			return TextDatumGetCString(OidFunctionCall2(F_JSONB_OBJECT_FIELD_TEXT,
														JsonbPGetDatum(object),
														CStringGetTextDatum(key)));
	}
	return NULL;
}

static bool
differs(Jsonb *a, Jsonb *b)
{
	return compareJsonbContainers(&a->root, &b->root) != 0;
}

/* Holds until the transaction ends. */
void
context_choose_input(bool is_choosing)
{
	is_choosing_input = is_choosing;
}

/* Returns the values that have chosen the step's input, with false for none; or NULL. */
Jsonb *
context_inputs(void)
{
	JsonbParseState *inputs;
	ListCell *cell;

	if (input_keys == NIL)
		return NULL;
	inputs = json_begin();
	foreach(cell, list_difference(input_keys, own_keys))
	{
		char *key = strVal(lfirst(cell));
		char *value = context_get(key);

		if (value != NULL)
			json_add_text(inputs, key, value);
		else
			json_add_bool(inputs, key, false);
	}
	return json_end(inputs);
}

/* A position in one input means nothing in another. */
void
context_require_inputs(Jsonb *inputs)
{
	ListCell *cell;

	foreach(cell, inputs != NULL ? json_keys(inputs) : NIL)
	{
		char *key = lfirst(cell);
		char *value = context_get(key);
		char *earlier = json_get(inputs, key)->type == jbvString ? json_get_text(inputs, key) :
																   NULL;

		if (value != NULL && earlier != NULL ? strcmp(value, earlier) != 0 : value != earlier)
			ereport(ERROR,
					errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot resume a step whose input depends on a context value that has changed"),
					errdetail("It has done only some of the rows that it chose while \"%s\" was %s.", key, earlier != NULL ? quote_literal_cstr(earlier) : "NULL"),
					errhint("Have the job keep that value until the step has completed."));
		note_key(&input_keys, key);
	}
}

/* Has another worker changed what this transaction has read? */
bool
context_is_stale(void)
{
	bool is_stale = false;

	for (ContextScope scope = SCOPE_STEP; scope <= SCOPE_JOB; scope++)
		is_stale |= stored[scope] != NULL &&
					differs(stored[scope], contexts_get(scope, ids[scope]));
	return is_stale;
}

/* Returns true if that has changed the job's context.  The job's row is locked before the step's. */
bool
context_save(void)
{
	bool has_changed = false;

	for (int scope = SCOPE_JOB; changes != NIL && scope >= SCOPE_STEP; scope--)
	{
		JsonbParseState *object = json_begin();
		Jsonb *merged;
		ListCell *cell;

		foreach(cell, changes)
		{
			if (((Change *) lfirst(cell))->scope == scope)
				json_add_all(object, ((Change *) lfirst(cell))->pair);
		}
		merged = json_end(object);
		if (JB_ROOT_COUNT(merged) == 0)
			continue;
		has_changed |= scope == SCOPE_JOB &&
					   differs(stored_context(scope), json_merge(stored_context(scope), merged));
		contexts_update(scope, ids[scope], merged);
	}
	if (last_change(SCOPE_EXIT_CODE, "code") != NULL)
		contexts_choose_exit_code(ids[SCOPE_STEP],
								  json_get_text(last_change(SCOPE_EXIT_CODE, "code")->pair,
												"code"));
	forget();
	return has_changed;
}
