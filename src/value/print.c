/*
 * print.c
 *	  Sets up printers, and calls output functions.
 *
 * The other direct conversions are in print_number.c, print_datetime.c and print_binary.c,
 * and the compositions in print_array.c and print_jsonb.c.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/uuid.h"

#include "value/print.h"
#include "value/swar.h"

/* A larger value is left to its output function, so that a printer keeps little memory. */
#define MAX_COMPOSED_SIZE (32 * 1024)

uint32 print_digit_groups[10000];

static void
fill_digit_groups(void)
{
	for (uint32 i = 0; i < lengthof(print_digit_groups); i++)
		print_digit_groups[i] = i / 1000 | i / 100 % 10 << 8 | i / 10 % 10 << 16 | i % 10 << 24;
}

static char *
print_letter(Printer *printer, Datum value, char *place)
{
	*place = DatumGetBool(value) ? 't' : 'f';
	return place + 1;
}

static char *
print_word(Printer *printer, Datum value, char *place)
{
	return stpcpy(place, DatumGetBool(value) ? "true" : "false");
}

/* Spreads the low four bytes of the word over eight hexadecimal digits. */
static inline uint64
hex_digits(uint64 bytes)
{
	uint64 word = (uint32) bytes;

	word = (word | word << 16) & UINT64CONST(0x0000FFFF0000FFFF);
	word = (word | word << 8) & UINT64CONST(0x00FF00FF00FF00FF);
	word = (word >> 4 | word << 8) & SWAR_EACH(0x0F);
	return word + SWAR_EACH('0') + ((word + SWAR_EACH(6)) >> 4 & SWAR_EACH(1)) * ('a' - '0' - 10);
}

static char *
print_uuid(Printer *printer, Datum value, char *place)
{
	const char *bytes = (const char *) DatumGetUUIDP(value)->data;
	uint64 first = swar_load(bytes);
	uint64 second = swar_load(bytes + 8);

	swar_store(place, hex_digits(first));
	swar_store(place + 9, hex_digits(first >> 32));
	swar_store(place + 14, hex_digits(first >> 32) >> 32);
	swar_store(place + 19, hex_digits(second));
	swar_store(place + 24, hex_digits(second) >> 32);
	swar_store(place + 28, hex_digits(second >> 32));
	place[8] = place[13] = place[18] = place[23] = '-';
	return place + 36;
}

static DirectPrint
choose_conversion(Printer *printer)
{
	DirectPrint conversion = print_choose_number(printer);

	if (printer->type == BOOLOID)
		return printer->style == PRINT_XSD ? print_word : print_letter;
	if (printer->type == UUIDOID)
		return print_uuid;
	return conversion != NULL ? conversion : print_choose_datetime(printer);
}

Printer *
printer_create(Oid type, PrintStyle style)
{
	Printer *printer = palloc0(sizeof(Printer));
	Oid output;
	bool is_varlena;

	if (print_digit_groups[1] == 0)
		fill_digit_groups();
	printer->type = type = getBaseType(type);
	printer->style = style;
	printer->is_string = type == TEXTOID || type == VARCHAROID || type == BPCHAROID ||
						 type == JSONOID;
	printer->direct = style == PRINT_BINARY ? print_choose_binary(printer) :
											  choose_conversion(printer);
	getTypeOutputInfo(type, &output, &is_varlena);
	fmgr_info(output, &printer->output);
	printer->compose = print_choose_array(printer);
	if (printer->compose == NULL)
		printer->compose = print_choose_jsonb(printer);
	if (printer->compose != NULL)
		initStringInfo(&printer->composed);
	return printer;
}

Span
print_value(Printer *printer, Datum value)
{
	Oid type = printer->type;
	char *end;

	if (printer->is_string)
		return span_of_text(value);
	end = printer->direct != NULL ? printer->direct(printer, value, printer->scratch) : NULL;
	if (end != NULL)
		return (Span){printer->scratch, (int) (end - printer->scratch)};
	printer->composed.len = 0;
	if (printer->compose != NULL && toast_raw_datum_size(value) <= MAX_COMPOSED_SIZE &&
		printer->compose(printer, value, &printer->composed))
		return (Span){printer->composed.data, printer->composed.len};
	if (printer->style == PRINT_XSD &&
		(type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID))
		return span_of(JsonEncodeDateTime(NULL, value, type, NULL));
	return span_of(OutputFunctionCall(&printer->output, value));
}
