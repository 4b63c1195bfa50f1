/*
 * convert_binary.c
 *	  Direct conversions from what the types' receive functions take.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "datatype/timestamp.h"
#include "mb/pg_wchar.h"
#include "port/pg_bswap.h"
#include "utils/uuid.h"

#include "value/convert_internal.h"
#include "value/swar.h"

static inline uint64
load_number(const char *bytes, int length)
{
	uint64 word;

	memcpy(&word, bytes, sizeof(word));
	return pg_ntoh64(word) >> (64 - 8 * length);
}

/* An integer or a float, of which every bit pattern is valid */
static bool
receive_bits(Converter *converter, const char *bytes, int length, Arena *arena, Datum *result)
{
	uint64 bits;

	if (length != converter->typlen)
		return false;
	bits = load_number(bytes, length);
	*result = length == sizeof(int64) ? convert_int64_datum((int64) bits, arena) :
			  length == sizeof(int32) ? Int32GetDatum((int32) bits) :
										Int16GetDatum((int16) bits);
	return true;
}

static bool
receive_bool(Converter *converter, const char *bytes, int length, Arena *arena, Datum *result)
{
	*result = BoolGetDatum(bytes[0] != 0);
	return length == 1;
}

static bool
receive_date(Converter *converter, const char *bytes, int length, Arena *arena, Datum *result)
{
	return receive_bits(converter, bytes, length, arena, result) &&
		   IS_VALID_DATE(DatumGetInt32(*result));
}

static bool
receive_timestamp(Converter *converter, const char *bytes, int length, Arena *arena, Datum *result)
{
	return receive_bits(converter, bytes, length, arena, result) &&
		   IS_VALID_TIMESTAMP(DatumGetInt64(*result));
}

static bool
receive_uuid(Converter *converter, const char *bytes, int length, Arena *arena, Datum *result)
{
	if (length != UUID_LEN)
		return false;
	*result = PointerGetDatum(memcpy(arena_alloc(arena, UUID_LEN), bytes, UUID_LEN));
	return true;
}

static bool
receive_string(Converter *converter, const char *bytes, int length, Arena *arena, Datum *result)
{
	return (swar_is_ascii(bytes, length) ||
			(pg_get_client_encoding() == GetDatabaseEncoding() &&
			 pg_encoding_verifymbstr(GetDatabaseEncoding(), bytes, length) == length)) &&
		   converter->plain(converter, bytes, length, arena, result);
}

DirectConversion
convert_choose_binary(Converter *converter, Oid type)
{
	switch (type)
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case FLOAT4OID:
		case FLOAT8OID:
			return receive_bits;
		case BOOLOID:
			return receive_bool;
		case DATEOID:
			return receive_date;
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return converter->typmod < 0 ? receive_timestamp : NULL;
		case UUIDOID:
			return receive_uuid;
		case BYTEAOID:
			return convert_choose_string(converter, TEXTOID); /* which only copies */
		case NUMERICOID:
			return convert_choose_numeric(converter, type) != NULL ? convert_receive_numeric : NULL;
		default:
			converter->plain = convert_choose_string(converter, type);
			return converter->plain != NULL ? receive_string : NULL;
	}
}
