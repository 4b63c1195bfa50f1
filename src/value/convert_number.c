/*
 * convert_number.c
 *	  Direct conversions to integers, floats and booleans.
 *
 * The type numeric has convert_numeric.c to itself.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "value/convert_internal.h"
#include "value/swar.h"

/* So many decimal digits always fit in a uint64. */
#define MAX_DIGITS 19

/* A double holds integers up to 2^53, and powers of ten up to 10^22, exactly. */
#define MAX_EXACT_INTEGER (UINT64CONST(1) << DBL_MANT_DIG)
#define MAX_EXACT_POWER 22
#define SHORT_MANTISSA_END UINT64CONST(100000000000000)

static const double powers_of_ten[MAX_EXACT_POWER + 1] = {
	1e0,  1e1,	1e2,  1e3,	1e4,  1e5,	1e6,  1e7,	1e8,  1e9,	1e10, 1e11,
	1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
};

static pg_attribute_always_inline bool
parse_integer(const char *text, int length, uint64 max, int64 *result)
{
	uint64 negative = convert_take_sign(&text, &length);
	uint64 magnitude;

	if (unlikely(length < 1 || length > MAX_DIGITS) ||
		unlikely(!swar_parse_digits(text, length, &magnitude) || magnitude > max + negative))
		return false;

	*result = (int64) (negative ? -magnitude : magnitude);
	return true;
}

/* Most integers have no sign and fit one word, and need half the instructions. */
static inline bool
parse_short_integer(const char *text, int length, uint32 *result)
{
	uint64 digits;

	if (length < 1 || length > 8)
		return false;
	digits = swar_align_digits(swar_load_digits(text), length);
	*result = swar_digits_value(digits);
	return swar_non_digits(digits) == 0;
}

static bool
convert_int2(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	uint32 small;
	int64 value;

	if (parse_short_integer(text, length, &small) && small <= PG_INT16_MAX)
		value = small;
	else if (!parse_integer(text, length, PG_INT16_MAX, &value))
		return false;
	*result = Int16GetDatum((int16) value);
	return true;
}

static pg_noinline bool
convert_any_int4(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	int64 value;

	if (!parse_integer(text, length, PG_INT32_MAX, &value))
		return false;
	*result = Int32GetDatum((int32) value);
	return true;
}

static bool
convert_int4(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	uint32 value;

	if (!parse_short_integer(text, length, &value))
		return convert_any_int4(converter, text, length, arena, result);
	*result = Int32GetDatum((int32) value);
	return true;
}

static pg_noinline bool
convert_any_int8(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	int64 value;

	if (!parse_integer(text, length, PG_INT64_MAX, &value))
		return false;
	*result = convert_int64_datum(value, arena);
	return true;
}

static bool
convert_int8(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	uint32 value;

	if (!parse_short_integer(text, length, &value))
		return convert_any_int8(converter, text, length, arena, result);
	*result = convert_int64_datum(value, arena);
	return true;
}

/* Appends to a number the digits that the text starts with, and counts them. */
static inline int
take_digits(const char *text, int length, uint64 *number)
{
	int count = swar_count_digits(text, length);
	uint64 value;

	/* This may wrap around; the caller declines so many digits. */
	if (count > 0 && count <= MAX_DIGITS && swar_parse_digits(text, count, &value))
		*number = *number * (uint64) (int64) powers_of_ten[count - 1] * 10 + value;
	return count;
}

/*
 * Divides a mantissa of up to 64 bits by a power of ten, rounding once.  That is a
 * power of five and one of two.  The quotient has over 61 bits, the last of which
 * stands for any remainder, so the conversion to a double rounds as if it had all.
 */
static inline bool
divide_long_mantissa(uint64 mantissa, int power, double *result)
{
#ifdef HAVE_INT128
	uint64 divisor = (uint64) (int64) (powers_of_ten[power] / (double) (1 << power));
	int shift = 62 + pg_leftmost_one_pos64(divisor) - pg_leftmost_one_pos64(mantissa);
	uint128 dividend = (uint128) mantissa << Max(shift, 0);
	uint64 quotient = (uint64) (dividend / divisor);
	uint64 scale_bits = (uint64) (DBL_MAX_EXP - 1 - Max(shift, 0) - power) << (DBL_MANT_DIG - 1);
	double scale;

	quotient |= quotient * divisor != (uint64) dividend;
	memcpy(&scale, &scale_bits, sizeof(scale));
	*result = (double) (int64) quotient * scale;
	return shift >= 0;
#else
	return false;
#endif
}

/*
 * Where the digits and the power of ten are both exact as doubles, one multiplication
 * or division rounds once, correctly, as strtod() does.
 */
static pg_attribute_always_inline bool
scale_mantissa(uint64 mantissa, int exponent, double *result)
{
	/* Floats that were printed in full fall on either side of 2^53, unpredictably. */
	if (mantissa >= SHORT_MANTISSA_END && (exponent <= 0 || mantissa > MAX_EXACT_INTEGER))
		return exponent <= 0 && divide_long_mantissa(mantissa, -exponent, result);
	*result = exponent < 0 ? (double) (int64) mantissa / powers_of_ten[-exponent] :
							 (double) (int64) mantissa * powers_of_ten[exponent];
	return true;
}

static pg_noinline bool
parse_any_magnitude(const char *text, int length, double *result)
{
	uint64 mantissa = 0;
	int ndigits;
	int used;
	int64 exponent = 0;
	int decimals = 0;

	if (length < 1)
		return false;
	used = ndigits = take_digits(text, length, &mantissa);
	if (used < length && text[used] == '.')
	{
		decimals = take_digits(text + used + 1, length - used - 1, &mantissa);
		ndigits += decimals;
		used += decimals + 1;
	}
	if (used < length &&
		((text[used] != 'e' && text[used] != 'E') ||
		 !parse_integer(text + used + 1, length - used - 1, PG_INT16_MAX, &exponent)))
		return false;

	exponent -= decimals;
	return ndigits > 0 && ndigits <= MAX_DIGITS && exponent >= -MAX_EXACT_POWER &&
		   exponent <= MAX_EXACT_POWER && scale_mantissa(mantissa, (int) exponent, result);
}

/*
 * Most floats have a point in their first word, and no exponent.  Without the point, and
 * with zeros added to make 8 or 19, their digits are read with no loop.
 */
static pg_attribute_always_inline bool
parse_magnitude(const char *text, int length, double *result)
{
	uint64 first = swar_load_digits(text);
	int point = pg_rightmost_one_pos64(swar_non_digits(first) | UINT64CONST(1) << 63) / 8u;
	int ndigits = length - 1;
	uint64 second;
	uint64 third;

	if (unlikely(point >= ndigits || text[point] != '.' || ndigits > MAX_DIGITS))
		return parse_any_magnitude(text, length, result);
	second = swar_load_digits(text + 1);
	first = swar_up_to(second ^ swar_up_to(first ^ second, point), ndigits);
	if (ndigits <= 8 && likely(swar_non_digits(first) == 0))
		return scale_mantissa(swar_digits_value(first), point - 8, result);

	second = swar_up_to(swar_load_digits(text + 9), ndigits - 8);
	third = swar_align_digits(swar_up_to(swar_load_digits(text + 17), ndigits - 16),
							  MAX_DIGITS - 16);
	if (unlikely((swar_non_digits(first) | swar_non_digits(second) | swar_non_digits(third)) != 0))
		return parse_any_magnitude(text, length, result);
	return scale_mantissa(swar_digits_value(first) * UINT64CONST(100000000000) +
							  swar_digits_value(second) * UINT64CONST(1000) +
							  swar_digits_value(third),
						  point - MAX_DIGITS, result);
}

static pg_attribute_always_inline bool
parse_double(const char *text, int length, double *result)
{
	bool negative = convert_take_sign(&text, &length);

	if (!parse_magnitude(text, length, result))
		return false;
	*result *= 1 - 2 * negative;
	return true;
}

static bool
convert_float8(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	double value;
	int64 bits;

	if (!parse_double(text, length, &value))
		return false;
	memcpy(&bits, &value, sizeof(bits));
	*result = convert_int64_datum(bits, arena);
	return true;
}

/* Whatever parse_double() reads is within the normal range of a float. */
static bool
convert_float4(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	const uint64 half = UINT64CONST(1) << (DBL_MANT_DIG - FLT_MANT_DIG - 1);
	double value;
	uint64 bits;

	if (!parse_double(text, length, &value))
		return false;

	/* Rounding twice can go wrong only by way of a tie between two floats. */
	memcpy(&bits, &value, sizeof(bits));
	if (bits % (2 * half) == half)
		return false;
	*result = Float4GetDatum((float4) value);
	return true;
}

#define MAX_BOOL_LENGTH 5
#define LETTER_MASK 0x1F

typedef struct BoolWord
{
	char text[sizeof(uint64)];
	bool value;
} BoolWord;

#define BOOL_WORD(first, text, value) [sizeof(text) - 1][LETTER_MASK & (first)] = {text, value}

/* By length and first letter: a branch on the value would often be mispredicted. */
static const BoolWord bool_words[MAX_BOOL_LENGTH + 1][LETTER_MASK + 1] = {
	BOOL_WORD('t', "t", true),		BOOL_WORD('f', "f", false), BOOL_WORD('t', "true", true),
	BOOL_WORD('f', "false", false), BOOL_WORD('1', "1", true),	BOOL_WORD('0', "0", false),
	BOOL_WORD('y', "y", true),		BOOL_WORD('n', "n", false), BOOL_WORD('y', "yes", true),
	BOOL_WORD('n', "no", false),	BOOL_WORD('o', "on", true), BOOL_WORD('o', "off", false),
};

static bool
convert_bool(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	const BoolWord *expected;
	uint64 word;

	if (length > MAX_BOOL_LENGTH)
		return false;

	/* This lowers the case of letters, and turns nothing else into a letter or digit. */
	word = swar_first(swar_load(text), length);
	word |= (word & SWAR_EACH(0x40)) >> 1;

	expected = &bool_words[length][text[0] & LETTER_MASK];
	*result = BoolGetDatum(expected->value);
	return word == swar_load(expected->text) && word != 0;
}

DirectConversion
convert_choose_number(Converter *converter, Oid type)
{
	switch (type)
	{
		case INT2OID:
			return convert_int2;
		case INT4OID:
			return convert_int4;
		case INT8OID:
			return convert_int8;
		case FLOAT4OID:
			return CONVERT_EXACT_DOUBLES ? convert_float4 : NULL;
		case FLOAT8OID:
			return CONVERT_EXACT_DOUBLES ? convert_float8 : NULL;
		case BOOLOID:
			return convert_bool;
		default:
			return NULL;
	}
}
