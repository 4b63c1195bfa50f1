/*
 * conditions.c
 *	  Parses and matches condition names, classes and SQLSTATEs.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/formatting.h"

#include "engine/conditions.h"

#define SQLSTATE_CHARACTERS "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"

typedef int (*ConditionLookup)(const char *name, bool allow_sqlstate);

static void
condition_context(void *option)
{
	errcontext("%s", (char *) option);
}

static int
parse_condition(const char *name, const char *option)
{
	ErrorContextCallback context = {error_context_stack, condition_context,
									unconstify(char *, option)};
	size_t length = strlen(name);
	char *code = asc_toupper(name, length);
	ConditionLookup lookup;
	int sqlerrcode;

	/* Every SQLSTATE and class has a digit, and no short name has. */
	if ((length == 2 || length == 5) && strspn(code, SQLSTATE_CHARACTERS) == length &&
		(length == 2 || strpbrk(code, "0123456789") != NULL))
		return length == 2 ? MAKE_SQLSTATE(code[0], code[1], '0', '0', '0') :
							 MAKE_SQLSTATE(code[0], code[1], code[2], code[3], code[4]);

	/* The table of names is PL/pgSQL's; the server has none. */
	lookup = (ConditionLookup) (pg_funcptr_t)
		load_external_function("$libdir/plpgsql", "plpgsql_recognize_err_condition", true, NULL);
	error_context_stack = &context;
	sqlerrcode = lookup(asc_tolower(name, length), false);
	error_context_stack = context.previous;
	return sqlerrcode;
}

/* A list that only excludes, excludes from the defaults. */
Conditions
conditions_parse(List *names, const char *option, Conditions defaults)
{
	Conditions conditions = {0};
	ListCell *cell;

	foreach(cell, names)
	{
		const char *name = lfirst(cell);

		if (name[0] == '!')
			conditions.excluded = lappend_int(conditions.excluded,
											  parse_condition(name + 1, option));
		else
			conditions.included = lappend_int(conditions.included, parse_condition(name, option));
	}
	if (conditions.included == NIL && conditions.excluded != NIL)
		return (Conditions){defaults.included, list_concat(conditions.excluded, defaults.excluded)};
	return conditions;
}

static bool
matches(List *codes, int sqlerrcode)
{
	return list_member_int(codes, sqlerrcode) ||
		   list_member_int(codes, ERRCODE_TO_CATEGORY(sqlerrcode));
}

bool
conditions_exclude(const Conditions *conditions, int sqlerrcode)
{
	return matches(conditions->excluded, sqlerrcode);
}

bool
conditions_include(const Conditions *conditions, int sqlerrcode)
{
	return matches(conditions->included, sqlerrcode) && !conditions_exclude(conditions, sqlerrcode);
}
