/*
 * print_number.c
 *	  Direct conversion of integers, floats and numerics.
 *
 * NaN and the infinities are declined, so whatever comes of it is a number in JSON too.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "utils/float.h"

#include "value/numeric_format.h"
#include "value/print.h"
#include "value/swar.h"

#define EIGHT_DIGITS 100000000

/* With the greatest scale, the text still fits in PRINT_ROOM. */
#define MAX_WEIGHT 11

static inline uint64
digits_of(uint32 number)
{
	return print_digits(number / 10000, number % 10000);
}

/* Leaves out the zeros at the start. */
static inline char *
put_leading(uint64 digits, char *place)
{
	int zeros = pg_rightmost_one_pos64(digits | UINT64CONST(1) << 56) / 8;

	swar_store(place, (digits + SWAR_EACH('0')) >> (8 * zeros));
	return place + 8 - zeros;
}

static inline char *
put_eight(uint32 number, char *place)
{
	swar_store(place, digits_of(number) + SWAR_EACH('0'));
	return place + 8;
}

static inline char *
put_integer(int64 value, char *place)
{
	uint64 number = value < 0 ? 0 - (uint64) value : (uint64) value;
	uint64 upper = number / EIGHT_DIGITS;

	*place = '-';
	place += value < 0;
	if (upper == 0)
		return put_leading(digits_of(number), place);
	if (upper < EIGHT_DIGITS)
		place = put_leading(digits_of(upper), place);
	else
		place = put_eight(upper % EIGHT_DIGITS,
						  put_leading(digits_of(upper / EIGHT_DIGITS), place));
	return put_eight(number % EIGHT_DIGITS, place);
}

static char *
print_int2(Printer *printer, Datum value, char *place)
{
	return put_integer(DatumGetInt16(value), place);
}

static char *
print_int4(Printer *printer, Datum value, char *place)
{
	return put_integer(DatumGetInt32(value), place);
}

static char *
print_int8(Printer *printer, Datum value, char *place)
{
	return put_integer(DatumGetInt64(value), place);
}

static char *
print_float4(Printer *printer, Datum value, char *place)
{
	if (extra_float_digits <= 0 || !isfinite(DatumGetFloat4(value)))
		return NULL;
	return place + float_to_shortest_decimal_bufn(DatumGetFloat4(value), place);
}

static char *
print_float8(Printer *printer, Datum value, char *place)
{
	if (extra_float_digits <= 0 || !isfinite(DatumGetFloat8(value)))
		return NULL;
	return place + double_to_shortest_decimal_bufn(DatumGetFloat8(value), place);
}

static inline uint64
two_groups(const ShortNumeric *numeric, int index)
{
	return print_digits(short_numeric_group(numeric, index),
						short_numeric_group(numeric, index + 1));
}

static char *
print_numeric(Printer *printer, Datum value, char *place)
{
	ShortNumeric numeric;
	int next;

	if (!short_numeric_open(value, &numeric) || numeric.weight > MAX_WEIGHT)
		return NULL;

	*place = '-';
	place += numeric.negative;

	/* Two groups at a time, so that the last pair ends at the point. */
	next = numeric.weight < 0 ? numeric.weight - 1 : numeric.weight % 2 - 1;
	place = put_leading(two_groups(&numeric, next), place);
	for (next += 2; next <= numeric.weight; next += 2, place += 2 * GROUP_DIGITS)
		swar_store(place, two_groups(&numeric, next) + SWAR_EACH('0'));
	if (numeric.scale == 0)
		return place;

	*place++ = '.';
	for (int done = 0; done < numeric.scale; done += 2 * GROUP_DIGITS, next += 2)
		swar_store(place + done, two_groups(&numeric, next) + SWAR_EACH('0'));
	return place + numeric.scale;
}

DirectPrint
print_choose_number(Printer *printer)
{
	switch (printer->type)
	{
		case INT2OID:
			return print_int2;
		case INT4OID:
			return print_int4;
		case INT8OID:
			return print_int8;
		case FLOAT4OID:
			return print_float4;
		case FLOAT8OID:
			return print_float8;
		case NUMERICOID:
			return print_numeric;
		default:
			return NULL;
	}
}
