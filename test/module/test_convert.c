/*
 * test_convert.c
 *	  Runs the converters for test/pgtap/convert.sql.
 *
 * The functions all start with the arguments (input, type, typmod, date_order).
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "common/pg_prng.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "value/convert.h"

typedef struct Case
{
	Converter *converter;
	Oid type;
	int32 typmod;
	char *string; /* NULL for a null input */
	char *text;	  /* the same, with garbage in place of its end */
	int length;
	Arena arena;
} Case;

/* convert_choose_string(), compiled with BATCH_PORTABLE */
extern DirectConversion convert_choose_string_portable(Converter *converter, Oid type);

PG_FUNCTION_INFO_V1(test_convert);
PG_FUNCTION_INFO_V1(test_convert_compare);
PG_FUNCTION_INFO_V1(test_convert_size);

static DateFieldOrder
parse_date_order(const char *name)
{
	static const char *const names[] = {
		[DATE_ORDER_UNSTATED] = "",
		[DATE_ORDER_DMY] = "DMY",
		[DATE_ORDER_MDY] = "MDY",
		[DATE_ORDER_YMD] = "YMD",
	};

	for (int i = 0; i < lengthof(names); i++)
	{
		if (strcmp(name, names[i]) == 0)
			return i;
	}
	elog(ERROR, "unrecognized date order \"%s\"", name);
}

/* The padding and the state of the arena depend on the input alone, so a failure repeats. */
static void
begin_case(Case *test, FunctionCallInfo fcinfo)
{
	static const char garbage[] = "0000123456789..--++::  eTZaf\xff";
	pg_prng_state random;

	*test = (Case){.type = PG_GETARG_OID(1), .typmod = PG_GETARG_INT32(2)};
	test->converter =
		converter_create(test->type, test->typmod,
						 &(Spelling){parse_date_order(TextDatumGetCString(PG_GETARG_DATUM(3)))});
	arena_init(&test->arena);
	if (PG_ARGISNULL(0))
		return;

	test->string = TextDatumGetCString(PG_GETARG_DATUM(0));
	test->length = strlen(test->string);
	test->text = memcpy(palloc(test->length + CONVERT_PADDING), test->string, test->length);
	pg_prng_seed(&random, hash_bytes((unsigned char *) test->string, test->length));
	for (int i = 0; i < CONVERT_PADDING; i++)
		test->text[test->length + i] = garbage[pg_prng_uint32(&random) % sizeof(garbage)];

	/* Leave little room in the arena's block, or none. */
	arena_alloc(&test->arena, 1);
	test->arena.next = test->arena.end - MAXALIGN(pg_prng_uint32(&random) % 256);
}

/* Overwrites the arena's free space, where no part of a result may lie. */
static void
spoil_free_space(Arena *arena)
{
	if (arena->next > arena->end)
		elog(ERROR, "conversion overran the arena's block");
	if (arena->next != NULL)
		memset(arena->next, 0x7F, Min(arena->end - arena->next, 256));
}

static char *
output_value(Oid type, Datum value)
{
	Oid function;
	bool is_varlena;

	getTypeOutputInfo(type, &function, &is_varlena);
	return OidOutputFunctionCall(function, value);
}

/* Converts as a reader does, and returns the value's text. */
Datum
test_convert(PG_FUNCTION_ARGS)
{
	Case test;
	Datum value;

	begin_case(&test, fcinfo);
	if (test.text == NULL)
	{
		if (test.converter->checks_null)
			convert_by_input(test.converter, NULL, 0, &test.arena);
		PG_RETURN_NULL();
	}
	if (!convert_directly(test.converter, test.text, test.length, &test.arena, &value))
		value = convert_by_input(test.converter, test.text, test.length, &test.arena);
	spoil_free_space(&test.arena);
	PG_RETURN_TEXT_P(cstring_to_text(output_value(test.type, value)));
}

static void
name_input(void *string)
{
	errcontext("input \"%s\", which the direct conversion accepted", (char *) string);
}

/* Calls the type's input function, under the session's DateStyle. */
static Datum
expected_value(const Case *test)
{
	ErrorContextCallback context = {error_context_stack, name_input, test->string};
	Oid function;
	Oid parameter;
	Datum value;

	getTypeInputInfo(test->type, &function, &parameter);
	error_context_stack = &context;
	value = OidInputFunctionCall(function, test->string, parameter, test->typmod);
	error_context_stack = context.previous;
	return value;
}

/* Returns "declined", "same", or how the direct conversion differs from the input function. */
static const char *
compare_with_input(Case *test)
{
	Datum found;
	Datum expected;
	int16 typlen;
	bool typbyval;

	if (!convert_directly(test->converter, test->text, test->length, &test->arena, &found))
		return "declined";
	spoil_free_space(&test->arena);

	expected = expected_value(test);
	get_typlenbyval(test->type, &typlen, &typbyval);
	if (typlen == -1)
		found = PointerGetDatum(PG_DETOAST_DATUM(found));
	if (datumIsEqual(found, expected, typbyval, typlen))
		return "same";
	return psprintf("found %s, expected %s", output_value(test->type, found),
					output_value(test->type, expected));
}

/* Returns the verdict of compare_with_input(), which a portable conversion must share. */
Datum
test_convert_compare(PG_FUNCTION_ARGS)
{
	Case test;
	const char *verdict;

	begin_case(&test, fcinfo);
	verdict = compare_with_input(&test);

	test.converter->direct = convert_choose_string_portable(test.converter, test.type);
	if (test.converter->direct != NULL)
	{
		const char *portable = compare_with_input(&test);

		if (strcmp(portable, verdict) != 0)
			verdict = psprintf("%s, but portably: %s", verdict, portable);
	}
	PG_RETURN_TEXT_P(cstring_to_text(verdict));
}

/* Returns the size, with its header, of a varlena that was converted directly. */
Datum
test_convert_size(PG_FUNCTION_ARGS)
{
	Case test;
	Datum value;

	begin_case(&test, fcinfo);
	if (!convert_directly(test.converter, test.text, test.length, &test.arena, &value))
		PG_RETURN_NULL();
	PG_RETURN_INT32(VARSIZE_ANY(DatumGetPointer(value)));
}
