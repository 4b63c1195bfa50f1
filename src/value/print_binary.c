/*
 * print_binary.c
 *	  Direct conversions to what the types' send functions give, after its length.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "port/pg_bswap.h"
#include "utils/uuid.h"

#include "value/numeric_format.h"
#include "value/print.h"

static inline char *
put_number(char *place, uint64 number, int length)
{
	uint64 bytes = pg_hton64(number << (64 - 8 * length));

	memcpy(place, &bytes, sizeof(bytes));
	return place + length;
}

static inline char *
put_bits(Datum value, int length, char *place)
{
	return put_number(put_number(place, length, sizeof(int32)), value, length);
}

static char *
send_one(Printer *printer, Datum value, char *place)
{
	return put_bits(value, 1, place);
}

static char *
send_two(Printer *printer, Datum value, char *place)
{
	return put_bits(value, 2, place);
}

static char *
send_four(Printer *printer, Datum value, char *place)
{
	return put_bits(value, 4, place);
}

static char *
send_eight(Printer *printer, Datum value, char *place)
{
	return put_bits(value, 8, place);
}

static char *
send_uuid(Printer *printer, Datum value, char *place)
{
	place = put_number(place, UUID_LEN, sizeof(int32));
	memcpy(place, DatumGetUUIDP(value), UUID_LEN);
	return place + UUID_LEN;
}

static char *
send_numeric(Printer *printer, Datum value, char *place)
{
	ShortNumeric numeric;

	if (!short_numeric_open(value, &numeric) ||
		sizeof(int32) + (SENT_HEADER_WORDS + numeric.count) * sizeof(uint16) + sizeof(uint64) >
			PRINT_ROOM)
		return NULL;
	place = put_number(place, (SENT_HEADER_WORDS + numeric.count) * sizeof(uint16), sizeof(int32));
	place = put_number(place, numeric.count, sizeof(uint16));
	place = put_number(place, numeric.weight, sizeof(uint16));
	place = put_number(place, numeric.negative ? SENT_NEGATIVE : 0, sizeof(uint16));
	place = put_number(place, numeric.scale, sizeof(uint16));
	for (int i = 0; i < numeric.count; i++)
		place = put_number(place, short_numeric_group(&numeric, i), sizeof(uint16));
	return place;
}

DirectPrint
print_choose_binary(Printer *printer)
{
	switch (printer->type)
	{
		case BOOLOID:
			return send_one;
		case INT2OID:
			return send_two;
		case INT4OID:
		case FLOAT4OID:
		case DATEOID:
			return send_four;
		case INT8OID:
		case FLOAT8OID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return FLOAT8PASSBYVAL ? send_eight : NULL;
		case UUIDOID:
			return send_uuid;
		case NUMERICOID:
			return send_numeric;
		default:
			return NULL;
	}
}
