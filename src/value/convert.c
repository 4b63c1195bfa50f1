/*
 * convert.c
 *	  Sets up converters, and calls input functions and domain checks.
 *
 * The direct conversions are in convert_number.c, convert_numeric.c,
 * convert_datetime.c and convert_string.c.  convert_date_order.c keeps
 * DateStyle from deciding what a date means.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "value/convert_internal.h"

static bool
decline(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	return false;
}

static DirectConversion
choose_conversion(Converter *converter, Oid type)
{
	DirectConversion conversion = convert_choose_number(converter, type);

	if (conversion == NULL)
		conversion = convert_choose_numeric(converter, type);
	if (conversion == NULL)
		conversion = convert_choose_datetime(converter, type);
	if (conversion == NULL)
		conversion = convert_choose_string(converter, type);
	return conversion != NULL ? conversion : decline;
}

static bool
contains_dates(Oid type)
{
	Oid inner = get_element_type(type);

	if (!OidIsValid(inner))
		inner = type_is_multirange(type) ? get_multirange_range(type) : get_range_subtype(type);
	if (!OidIsValid(inner))
		return false;
	inner = getBaseType(inner);
	return inner == DATEOID || inner == TIMESTAMPOID || inner == TIMESTAMPTZOID ||
		   contains_dates(inner);
}

Converter *
converter_create(Oid type, int32 typmod, DateFieldOrder date_order)
{
	Converter *converter = palloc0(sizeof(Converter));
	Oid base_type = getBaseTypeAndTypmod(type, &typmod);
	Oid input_function;

	converter->typmod = typmod;
	converter->date_order = date_order;
	converter->contains_dates = contains_dates(base_type);
	converter->checks_null = type != base_type && DomainHasConstraints(type);
	converter->unchecked = choose_conversion(converter, base_type);
	converter->direct = converter->checks_null ? decline : converter->unchecked;
	get_typlenbyval(base_type, &converter->typlen, &converter->typbyval);

	/*
	 * domain_check() insists that the base type have a binary input function.
	 * Ours all do; a domain over any other is left whole to domain_in().
	 */
	if (type != base_type && converter->unchecked != decline)
	{
		converter->domain = type;
		type = base_type;
	}
	getTypeInputInfo(type, &input_function, &converter->input_param);
	fmgr_info(input_function, &converter->input);
	return converter;
}

static Datum
call_input(Converter *converter, const char *text, int length, Arena *arena)
{
	char *string;
	Datum value;

	if (text == NULL)
		return InputFunctionCall(&converter->input, NULL, converter->input_param,
								 converter->typmod);

	string = palloc((Size) length + 1);
	memcpy(string, text, length);
	string[length] = '\0';

	if (converter->holds_date)
		value = convert_date_by_input(converter, string);
	else if (converter->contains_dates)
		value = convert_dates_within_by_input(converter, string);
	else
		value = InputFunctionCall(&converter->input, string, converter->input_param,
								  converter->typmod);
	if (!converter->typbyval)
		value = arena_copy_datum(arena, value, converter->typlen);
	pfree(string);
	return value;
}

Datum
convert_by_input(Converter *converter, const char *text, int length, Arena *arena)
{
	Datum value;

	/* Under a domain's constraints, the direct conversion has not been tried yet. */
	if (text == NULL || !converter->checks_null ||
		!converter->unchecked(converter, text, length, arena, &value))
		value = call_input(converter, text, length, arena);

	if (OidIsValid(converter->domain))
		domain_check(value, text == NULL, converter->domain, &converter->domain_cache,
					 converter->input.fn_mcxt);
	return value;
}
