/*
 * convert_numeric.c
 *	  Direct conversion to numeric.
 *
 * We build only the short form; see numeric_format.h.
 * Exponents, and values that need rounding, are left to numeric_in().
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "compat.h"
#include "value/convert_internal.h"
#include "value/numeric_format.h"
#include "value/swar.h"

#define GROUPS_OFFSET (VARHDRSZ_SHORT + sizeof(uint16))

/* On each side of the point: the greatest scale that the header can hold. */
#define MAX_DIGITS 63
#define MAX_GROUPS (2 * (MAX_DIGITS / GROUP_DIGITS + 1))

/* Most values have so few digits that three words hold them. */
#define SMALL_WHOLE_DIGITS 16
#define SMALL_FRACTION_DIGITS 8

typedef struct Decimal
{
	const char *whole;
	const char *fraction;
	int nwhole;
	int nfraction;
	int scale;
	bool negative;
} Decimal;

/* Finds the digits on both sides of the point. */
static inline bool
split_decimal(const char *text, int length, Decimal *decimal)
{
	decimal->negative = convert_take_sign(&text, &length);
	if (unlikely(length < 1))
		return false;

	decimal->whole = text;
	decimal->nwhole = swar_count_digits(text, length);
	decimal->fraction = text + decimal->nwhole + 1;
	decimal->nfraction = 0;
	if (decimal->nwhole == length)
		return true;

	decimal->nfraction = length - decimal->nwhole - 1;
	return text[decimal->nwhole] == '.' && length > 1 &&
		   swar_count_digits(decimal->fraction, decimal->nfraction) == decimal->nfraction;
}

/* Returns whether the value fits the type, once rid of the zeros that do not. */
static inline bool
fit_decimal(const Converter *converter, Decimal *decimal)
{
	decimal->scale = converter->scale >= 0 ? converter->scale : decimal->nfraction;

	for (; unlikely(decimal->nwhole > converter->max_length); decimal->nwhole--)
	{
		if (*decimal->whole++ != '0')
			return false;
	}
	for (; unlikely(decimal->nfraction > decimal->scale); decimal->nfraction--)
	{
		if (decimal->fraction[decimal->nfraction - 1] != '0')
			return false;
	}
	return decimal->scale <= MAX_DIGITS;
}

/* Writes the headers of a value whose groups are in place. */
static inline Datum
finish_numeric(char *numeric, const Decimal *decimal, int ngroups, int weight)
{
	uint16 header = HEADER_SHORT | decimal->scale << HEADER_SCALE_SHIFT;

	if (ngroups > 0)
		header |= decimal->negative * HEADER_NEGATIVE | (weight & HEADER_WEIGHT_MASK);
	SET_VARSIZE_SHORT(numeric, GROUPS_OFFSET + ngroups * sizeof(uint16));
	memcpy(numeric + VARHDRSZ_SHORT, &header, sizeof(header));
	return PointerGetDatum(numeric);
}

static inline Datum
build_numeric(const Decimal *decimal, Arena *arena)
{
	uint16 groups[MAX_GROUPS];
	int count = 0;
	int first = 0;
	int weight;
	char *numeric;

	for (int done = 0; done < decimal->nwhole;)
	{
		int width = (decimal->nwhole - done - 1) % GROUP_DIGITS + 1;
		uint64 digits = swar_load_digits(decimal->whole + done);

		groups[count++] = swar_digits_value(swar_align_digits(digits, width));
		done += width;
	}
	weight = count - 1;
	for (int done = 0; done < decimal->nfraction; done += GROUP_DIGITS)
	{
		int width = Min(decimal->nfraction - done, GROUP_DIGITS);
		uint64 digits = swar_load_digits(decimal->fraction + done);

		groups[count++] = (uint16) swar_digit_groups(swar_first(digits, width));
	}

	while (count > 0 && groups[count - 1] == 0)
		count--;
	while (first < count && groups[first] == 0)
		first++;
	count -= first;

	numeric = arena_alloc(arena, GROUPS_OFFSET + count * sizeof(uint16));
	memcpy(numeric + GROUPS_OFFSET, groups + first, count * sizeof(uint16));
	return finish_numeric(numeric, decimal, count, weight - first);
}

static pg_noinline bool
convert_any_numeric(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	Decimal decimal;

	if (!split_decimal(text, length, &decimal) || !fit_decimal(converter, &decimal))
		return false;
	*result = build_numeric(&decimal, arena);
	return true;
}

/* Turns eight digits into two groups, of 16 bits each. */
static inline uint64
pack_groups(uint64 digits)
{
	uint64 groups = swar_digit_groups(digits);

	return (uint32) (groups | groups >> 16);
}

/* Takes four groups before the point and two after.  The headers go before the first that counts. */
static inline Datum
build_small_numeric(const Decimal *decimal, uint64 whole, uint64 fraction, Arena *arena)
{
	char *numeric = arena_alloc(arena, GROUPS_OFFSET + 6 * sizeof(uint16));
	int first;
	int last;

	if (unlikely((whole | fraction) == 0))
		return finish_numeric(numeric, decimal, 0, 0);

	first = whole != 0 ? pg_rightmost_one_pos64(whole) / 16u : 4 + ((uint16) fraction == 0);
	last = fraction != 0 ? 4 + (fraction > PG_UINT16_MAX) : pg_leftmost_one_pos64(whole) / 16u;
#ifdef WORDS_BIGENDIAN
	whole = whole << 48 | (whole >> 16 & 0xFFFF) << 32 | (whole >> 32 & 0xFFFF) << 16 | whole >> 48;
	fraction = fraction << 48 | (fraction >> 16) << 32;
#endif
	memcpy(numeric + GROUPS_OFFSET, &whole, sizeof(whole));
	memcpy(numeric + GROUPS_OFFSET + sizeof(whole), &fraction, 2 * sizeof(uint16));
	return finish_numeric(numeric + first * sizeof(uint16), decimal, last - first + 1, 3 - first);
}

/* Takes small values that fit as they are, and passes on the rest. */
static bool
convert_numeric(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	Decimal decimal = {.negative = text[0] == '-'};
	const char *digits = text + decimal.negative;
	int size = length - decimal.negative;
	int nwhole = swar_count_digits(digits, size);
	int nfraction = Max(size - nwhole - 1, 0);
	uint64 whole = swar_load_digits(digits);
	uint64 fraction;

	decimal.scale = converter->scale >= 0 ? converter->scale : nfraction;
	if (unlikely(nwhole < 1 || nwhole > Min(converter->max_length, SMALL_WHOLE_DIGITS) ||
				 nfraction > Min(decimal.scale, SMALL_FRACTION_DIGITS) ||
				 (nwhole < size && digits[nwhole] != '.')))
		return convert_any_numeric(converter, text, length, arena, result);

	fraction = swar_up_to(swar_load_digits(digits + nwhole + 1), nfraction);
	if (unlikely(swar_non_digits(fraction) != 0))
		return false;

	if (nwhole <= 8)
		whole = pack_groups(swar_align_digits(whole, nwhole)) << 32;
	else
		whole = pack_groups(swar_align_digits(whole, nwhole - 8)) |
				pack_groups(swar_load_digits(digits + nwhole - 8)) << 32;
	*result = build_small_numeric(&decimal, whole, pack_groups(fraction), arena);
	return true;
}

static inline uint16
sent_word(const char *bytes, int index)
{
	uint16 word;

	memcpy(&word, bytes + index * sizeof(word), sizeof(word));
	return pg_ntoh16(word);
}

/* Takes what numeric_send() gives: no zero group at either end, and no digit past the scale. */
bool
convert_receive_numeric(Converter *converter, const char *bytes, int length, Arena *arena,
						Datum *result)
{
	static const int units[GROUP_DIGITS + 1] = {1, 10, 100, 1000, 10000};
	int count = length / (int) sizeof(uint16) - SENT_HEADER_WORDS;
	int weight = (int16) sent_word(bytes, 1);
	Decimal decimal = {.negative = sent_word(bytes, 2) == SENT_NEGATIVE,
					   .scale = sent_word(bytes, 3)};
	int spare_digits = (count - 1 - weight) * GROUP_DIGITS - decimal.scale;
	uint16 first = sent_word(bytes, SENT_HEADER_WORDS);
	uint16 last = 0;
	bool is_valid = true;
	char *numeric;

	if (count < 1 || count > MAX_GROUPS || length % sizeof(uint16) != 0 ||
		sent_word(bytes, 0) != count || (sent_word(bytes, 2) != 0 && !decimal.negative) ||
		decimal.scale > MAX_DIGITS ||
		(converter->scale >= 0 && decimal.scale != converter->scale) || first == 0 ||
		spare_digits >= GROUP_DIGITS ||
		weight * GROUP_DIGITS + 1 + (first >= 10) + (first >= 100) + (first >= 1000) >
			converter->max_length)
		return false;

	numeric = arena_alloc(arena, GROUPS_OFFSET + count * sizeof(uint16));
	for (int i = 0; i < count; i++)
	{
		last = sent_word(bytes, SENT_HEADER_WORDS + i);
		is_valid &= last < units[GROUP_DIGITS];
		memcpy(numeric + GROUPS_OFFSET + i * sizeof(last), &last, sizeof(last));
	}
	*result = finish_numeric(numeric, &decimal, count, weight);
	return is_valid && last != 0 && (spare_digits <= 0 || last % units[spare_digits] == 0);
}

DirectConversion
convert_choose_numeric(Converter *converter, Oid type)
{
	if (type != NUMERICOID)
		return NULL;

	converter->scale = -1;
	converter->max_length = MAX_DIGITS;
	if (converter->typmod >= VARHDRSZ)
	{
		int precision = (converter->typmod - VARHDRSZ) >> 16;

		/* A negative scale reads as more than any precision, and is declined with those. */
		converter->scale = (converter->typmod - VARHDRSZ) & 0xFFFF;
		if (converter->scale > precision || converter->scale > MAX_DIGITS)
			return NULL;
		converter->max_length = Min(precision - converter->scale, MAX_DIGITS);
	}
	return convert_numeric;
}
