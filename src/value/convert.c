/*
 * convert.c
 *	  Sets up converters, and calls input functions and domain checks.
 *
 * Each family of types has a file with its direct conversions.  convert_date_order.c
 * keeps DateStyle from deciding what a date means.  A value that its type would spell
 * otherwise is first respelled, by convert_separators.c or, if the column has a
 * pattern, by convert_date_pattern.c or convert_number_pattern.c.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "value/convert_internal.h"

/* A longer text is respelled only on its way to the input function. */
#define MAX_DIRECT_RESPELLING 64

bool
convert_decline(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	return false;
}

static bool
convert_respelled(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	char respelled[MAX_DIRECT_RESPELLING + RESPELLING_GROWTH + CONVERT_PADDING];

	if (length > MAX_DIRECT_RESPELLING)
		return false;
	length = converter->respell(converter, text, length, respelled);
	return length >= 0 && converter->plain(converter, respelled, length, arena, result);
}

static DirectConversion
choose_conversion(Converter *converter, Oid type)
{
	static DirectConversion (*const families[])(Converter *, Oid) =
		{convert_choose_number, convert_choose_numeric, convert_choose_datetime,
		 convert_choose_string, convert_choose_enum,	convert_choose_inet,
		 convert_choose_array,	convert_choose_jsonb};

	for (size_t i = 0; i < lengthof(families); i++)
	{
		DirectConversion conversion = families[i](converter, type);

		if (conversion != NULL)
			return conversion;
	}
	return convert_decline;
}

ValueKind
convert_kind_of(Oid type)
{
	switch (getBaseType(type))
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
			return VALUE_INTEGER;
		case NUMERICOID:
		case FLOAT4OID:
		case FLOAT8OID:
		case MONEYOID:
			return VALUE_DECIMAL;
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return VALUE_DATE;
		case TIMEOID:
		case TIMETZOID:
			return VALUE_TIME;
		default:
			return VALUE_OTHER;
	}
}

static bool
contains_dates(Oid type)
{
	Oid inner = get_element_type(type);

	if (!OidIsValid(inner))
		inner = type_is_multirange(type) ? get_multirange_range(type) : get_range_subtype(type);
	if (!OidIsValid(inner))
		return false;
	return convert_kind_of(inner) == VALUE_DATE || contains_dates(getBaseType(inner));
}

void
convert_refuse_pattern(const Converter *converter, const char *detail)
{
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid format \"%s\" for type %s", converter->spelling.pattern,
				   format_type_be(converter->type)),
			errdetail_internal("%s", detail));
}

/* Reads a pattern's quoted text, or else one byte.  Returns what follows. */
const char *
convert_take_literal(const char *pattern, char **literal)
{
	char *next = *literal = palloc0(strlen(pattern) + 1);

	if (*pattern != '"')
	{
		pattern += pattern[0] == '\\' && pattern[1] == '"';
		*next = *pattern;
		return pattern + 1;
	}
	for (pattern++; *pattern != '\0' && *pattern != '"'; *next++ = *pattern++)
		pattern += pattern[0] == '\\' && pattern[1] != '\0';
	return pattern + (*pattern == '"');
}

static Respelling
choose_respelling(Converter *converter)
{
	const Spelling *spelling = &converter->spelling;
	bool is_number = converter->kind == VALUE_INTEGER || converter->kind == VALUE_DECIMAL;

	if (spelling->pattern == NULL)
		return is_number &&
					   (!spelling->is_strict || spelling->decimal_mark != DECIMAL_MARK_UNSTATED) ?
				   convert_respell_number :
				   NULL;
	if (converter->kind == VALUE_OTHER)
		convert_refuse_pattern(converter, "Only numbers, dates and times can have a format.");
	return is_number ? convert_choose_number_pattern(converter) :
					   convert_choose_date_pattern(converter);
}

Converter *
converter_create(Oid type, int32 typmod, const Spelling *spelling)
{
	Converter *converter = palloc0(sizeof(Converter));
	Oid base_type = getBaseTypeAndTypmod(type, &typmod);
	Oid input_function;

	converter->typmod = typmod;
	converter->type = base_type;
	converter->kind = convert_kind_of(base_type);
	converter->spelling = *spelling;
	converter->dotted_order = convert_dotted_order(spelling);
	converter->contains_dates = contains_dates(base_type);
	converter->checks_null = type != base_type && DomainHasConstraints(type);
	get_typlenbyval(base_type, &converter->typlen, &converter->typbyval);
	if (spelling->is_binary)
	{
		DirectConversion direct = convert_choose_binary(converter, base_type);

		converter->direct = direct != NULL && !converter->checks_null ? direct : convert_decline;
		converter->unchecked = convert_decline;
		getTypeBinaryInputInfo(type, &input_function, &converter->input_param);
		fmgr_info(input_function, &converter->input);
		return converter;
	}

	converter->unchecked = converter->plain = choose_conversion(converter, base_type);
	converter->respell = choose_respelling(converter);

	/* Under a decimal point, whatever the plain conversion accepts means just that. */
	if (converter->respell != NULL &&
		(spelling->pattern != NULL || spelling->decimal_mark == DECIMAL_MARK_COMMA))
		converter->unchecked = convert_respelled;
	converter->direct = converter->checks_null ? convert_decline : converter->unchecked;

	/*
	 * domain_check() insists that the base type have a binary input function.
	 * Ours all do; a domain over any other is left whole to domain_in().
	 */
	if (type != base_type && (converter->plain != convert_decline || converter->respell != NULL))
	{
		converter->domain = type;
		type = base_type;
	}
	getTypeInputInfo(type, &input_function, &converter->input_param);
	fmgr_info(input_function, &converter->input);
	return converter;
}

static Datum
input_string(Converter *converter, char *string)
{
	if (converter->kind == VALUE_DATE)
		return convert_date_by_input(converter, string);
	if (converter->contains_dates)
		return convert_dates_within_by_input(converter, string);
	return InputFunctionCall(&converter->input, string, converter->input_param, converter->typmod);
}

static void
refuse_mismatch(const Converter *converter, const char *string)
{
	bool is_time = converter->kind == VALUE_DATE || converter->kind == VALUE_TIME;

	ereport(ERROR,
			errcode(is_time ? ERRCODE_INVALID_DATETIME_FORMAT : ERRCODE_INVALID_TEXT_REPRESENTATION),
			errmsg("value \"%s\" does not match the format \"%s\"", string, converter->spelling.pattern),
			!is_time && strpbrk(converter->spelling.pattern, "DGdg") != NULL ?
			errdetail("D and G follow the reader's option \"decimal_mark\", which is a point by default.") : 0);
}

static Datum
input_respelled(Converter *converter, char *string, int length)
{
	char *respelled = palloc((Size) length + RESPELLING_GROWTH);

	length = converter->respell(converter, string, length, respelled);
	if (length < 0)
	{
		if (converter->spelling.pattern != NULL)
			refuse_mismatch(converter, string);
		convert_refuse_number(converter, string);
		return input_string(converter, string);
	}
	respelled[length] = '\0';

	/* Its input function would take the decimal mark from lc_monetary. */
	if (converter->type == MONEYOID)
		return DirectFunctionCall1(numeric_cash,
								   DirectFunctionCall3(numeric_in, CStringGetDatum(respelled),
													   InvalidOid, Int32GetDatum(-1)));
	return input_string(converter, respelled);
}

static Datum
receive_bytes(Converter *converter, char *bytes, int length)
{
	StringInfoData buffer = {.data = bytes, .len = length, .maxlen = length + 1};
	Datum value = ReceiveFunctionCall(&converter->input, &buffer, converter->input_param,
									  converter->typmod);

	if (buffer.cursor != length)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
				errmsg("incorrect binary data format"));
	return value;
}

static Datum
call_input(Converter *converter, const char *text, int length, Arena *arena)
{
	char *string;
	Datum value;

	if (text == NULL && converter->spelling.is_binary)
		return ReceiveFunctionCall(&converter->input, NULL, converter->input_param,
								   converter->typmod);
	if (text == NULL)
		return InputFunctionCall(&converter->input, NULL, converter->input_param,
								 converter->typmod);

	string = palloc((Size) length + 1);
	memcpy(string, text, length);
	string[length] = '\0';

	if (converter->spelling.is_binary)
		value = receive_bytes(converter, string, length);
	else if (converter->respell != NULL)
		value = input_respelled(converter, string, length);
	else
		value = input_string(converter, string);
	if (!converter->typbyval)
		value = arena_copy_datum(arena, value, converter->typlen);
	pfree(string);
	return value;
}

bool
convert_and_check(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	if (!converter->unchecked(converter, text, length, arena, result))
		return false;
	domain_check(*result, false, converter->domain, &converter->domain_cache,
				 converter->input.fn_mcxt);
	return true;
}

Datum
convert_by_input(Converter *converter, const char *text, int length, Arena *arena)
{
	Datum value;

	/* Under a domain's constraints, the direct conversion may not have been tried yet. */
	if (text != NULL && converter->checks_null &&
		convert_and_check(converter, text, length, arena, &value))
		return value;
	value = call_input(converter, text, length, arena);
	if (OidIsValid(converter->domain))
		domain_check(value, text == NULL, converter->domain, &converter->domain_cache,
					 converter->input.fn_mcxt);
	return value;
}
