/*
 * print_array.c
 *	  Composes the text of an array that has one dimension, from 1, and no nulls.
 *
 * array_out() has a string made for each element, and goes over each several times.
 */
#include "postgres.h"

#include "access/tupmacs.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "value/print.h"

typedef struct ArrayPrinter
{
	Printer *element;
	int16 typlen;
	bool typbyval;
	char typalign;
	bool is_plain; /* what the element's direct conversion gives needs no quotes */
} ArrayPrinter;

static inline bool
needs_quotes(Span text)
{
	static const bool is_special[256] =
		{['"'] = true,	['\\'] = true, ['{'] = true,  ['}'] = true,	 [','] = true, [' '] = true,
		 ['\t'] = true, ['\n'] = true, ['\v'] = true, ['\f'] = true, ['\r'] = true};
	bool found = text.length == 0 ||
				 (text.length == 4 && pg_strncasecmp(text.data, "null", 4) == 0);

	for (int i = 0; i < text.length; i++)
		found |= is_special[(unsigned char) text.data[i]];
	return found;
}

static void
append_element(StringInfo out, Span text)
{
	char *place;

	if (!needs_quotes(text))
	{
		span_append(out, text);
		return;
	}
	place = span_reserve(out, 2 * text.length + 2);
	*place++ = '"';
	for (int i = 0; i < text.length; i++)
	{
		if (text.data[i] == '"' || text.data[i] == '\\')
			*place++ = '\\';
		*place++ = text.data[i];
	}
	*place++ = '"';
	out->len = (int) (place - out->data);
}

static bool
compose_array(Printer *printer, Datum value, StringInfo out)
{
	ArrayPrinter *array = printer->detail;
	Printer *element = array->element;
	ArrayType *whole = DatumGetArrayTypeP(value);
	char *next = ARR_DATA_PTR(whole);

	if (ARR_NDIM(whole) != 1 || ARR_LBOUND(whole)[0] != 1 || ARR_HASNULL(whole) ||
		ARR_DIMS(whole)[0] == 0)
		return false;
	for (int i = 0; i < ARR_DIMS(whole)[0]; i++)
	{
		char *place = span_reserve(out, 1 + PRINT_ROOM);
		char *end;

		value = fetch_att(next, array->typbyval, array->typlen);
		next = att_addlength_pointer(next, array->typlen, next);
		next = (char *) att_align_nominal(next, array->typalign);
		*place = i == 0 ? '{' : ',';
		out->len++;
		if (array->is_plain && (end = element->direct(element, value, place + 1)) != NULL)
			out->len = (int) (end - out->data);
		else
			append_element(out, print_value(element, value));
	}
	span_append(out, span_of("}"));
	return true;
}

Composition
print_choose_array(Printer *printer)
{
	Oid element_type = get_element_type(printer->type);
	ArrayPrinter *array;
	Printer *element;

	if (printer->output.fn_oid != F_ARRAY_OUT)
		return NULL;

	/* All these types have the comma for a delimiter. */
	element = printer_create(element_type, PRINT_SQL);
	if (element->direct == NULL && !element->is_string)
		return NULL;
	printer->detail = array = palloc(sizeof(ArrayPrinter));
	array->element = element;
	array->is_plain = element->direct != NULL && element->type != TIMESTAMPOID &&
					  element->type != TIMESTAMPTZOID;
	get_typlenbyvalalign(element_type, &array->typlen, &array->typbyval, &array->typalign);
	return compose_array;
}
