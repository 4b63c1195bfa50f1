/*
 * convert_string.c
 *	  Direct conversions to text, varchar, char, uuid and bytea.
 *
 * Short strings get the one-byte header that they will have in a tuple.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/memutils.h"
#include "utils/uuid.h"

#include "compat.h"
#include "value/convert_internal.h"
#include "value/swar.h"

/* A copy of fixed size is a few instructions, with no call and no branch. */
#define FIXED_COPY_SIZE 48

StaticAssertDecl(FIXED_COPY_SIZE <= CONVERT_PADDING, "a fixed copy must stay within the padding");

/* Makes a string of size bytes: the text, and then spaces. */
static pg_noinline bool
build_padded_string(const char *text, int length, Size size, Arena *arena, Datum *result)
{
	bool is_short = size <= VARATT_SHORT_MAX - VARHDRSZ_SHORT;
	Size header_size = is_short ? VARHDRSZ_SHORT : VARHDRSZ;
	char *string;

	if (!AllocSizeIsValid(header_size + size))
		return false;
	string = arena_alloc(arena, header_size + size);
	if (is_short)
		SET_VARSIZE_SHORT(string, header_size + size);
	else
		SET_VARSIZE(string, header_size + size);
	memcpy(string + header_size, text, length);
	if (size > (Size) length)
		memset(string + header_size + length, ' ', size - length);
	*result = PointerGetDatum(string);
	return true;
}

static bool
convert_text(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	char *string = arena->next;

	if (length > FIXED_COPY_SIZE || unlikely(arena->end - string <= FIXED_COPY_SIZE))
		return build_padded_string(text, length, length, arena, result);

	/* What is copied past the string's end falls in the arena's free space. */
	arena->next += MAXALIGN(VARHDRSZ_SHORT + length);
	SET_VARSIZE_SHORT(string, VARHDRSZ_SHORT + length);
	memcpy(string + VARHDRSZ_SHORT, text, FIXED_COPY_SIZE);
	*result = PointerGetDatum(string);
	return true;
}

static inline int
count_characters(const char *text, int length)
{
	return swar_is_ascii(text, length) ? length : pg_mbstrlen_with_len(text, length);
}

static bool
convert_varchar(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	if (length > converter->max_length && count_characters(text, length) > converter->max_length)
		return false;
	return convert_text(converter, text, length, arena, result);
}

static bool
convert_bpchar(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	int missing = converter->max_length - count_characters(text, length);

	if (missing == 0)
		return convert_text(converter, text, length, arena, result);
	return missing > 0 && build_padded_string(text, length, (Size) length + missing, arena, result);
}

#ifdef SWAR_HAVE_SSE2

/* Turns sixteen hexadecimal digits into eight bytes.  Returns false if any is not one. */
static inline bool
decode_hex(uint64 first, uint64 second, char *result)
{
	__m128i bytes = _mm_set_epi64x(second, first);
	__m128i digits = _mm_sub_epi8(bytes, _mm_set1_epi8('0'));
	__m128i letters = _mm_sub_epi8(_mm_or_si128(bytes, _mm_set1_epi8(0x20)), _mm_set1_epi8('a'));
	__m128i excess = _mm_min_epu8(_mm_subs_epu8(digits, _mm_set1_epi8(9)),
								  _mm_subs_epu8(letters, _mm_set1_epi8(5)));

	/* Of a byte's readings as a digit and as a letter, the wrong one is the greater. */
	__m128i values = _mm_min_epu8(digits, _mm_add_epi8(letters, _mm_set1_epi8(10)));

	values = _mm_srli_epi16(_mm_or_si128(values, _mm_slli_epi16(values, 12)), 8);
	_mm_storel_epi64((__m128i *) result, _mm_packus_epi16(values, values));
	return _mm_movemask_epi8(_mm_cmpeq_epi8(excess, _mm_setzero_si128())) == 0xFFFF;
}

#else

/* Sets the high bit of each byte from low to high, provided that all bytes are ASCII. */
static inline uint64
bytes_between(uint64 bytes, char low, char high)
{
	return (bytes + SWAR_EACH(0x80 - low)) & ~(bytes + SWAR_EACH(0x7F - high));
}

/* Turns eight hexadecimal digits into four bytes; any other clears a high bit of *valid. */
static inline uint64
decode_hex_word(uint64 bytes, uint64 *valid)
{
	uint64 letters = bytes_between(bytes | SWAR_EACH(0x20), 'a', 'f') & SWAR_HIGH_BITS;
	uint64 value = (bytes & SWAR_EACH(0x0F)) + (letters >> 7) * 9;

	*valid &= (letters | bytes_between(bytes, '0', '9')) & ~bytes;
	value = (value << 4 | value >> 8) & UINT64CONST(0x00FF00FF00FF00FF);
	value = (value | value >> 8) & UINT64CONST(0x0000FFFF0000FFFF);
	return (uint32) (value | value >> 16);
}

/* Turns sixteen hexadecimal digits into eight bytes.  Returns false if any is not one. */
static inline bool
decode_hex(uint64 first, uint64 second, char *result)
{
	uint64 valid = SWAR_HIGH_BITS;

	first = decode_hex_word(first, &valid);
	second = decode_hex_word(second, &valid);
	swar_store(result, first | second << 32);
	return valid == SWAR_HIGH_BITS;
}

#endif

/* Loads two runs of four bytes, gap bytes apart, as one word. */
static inline uint64
load_across(const char *text, int gap)
{
	return swar_first(swar_load(text), 4) | swar_load(text + 4 + gap) << 32;
}

/* gap is 1 if the groups of digits have hyphens between them, else 0. */
static pg_attribute_always_inline bool
decode_uuid(const char *text, int gap, Arena *arena, Datum *result)
{
	char *uuid = arena_alloc(arena, UUID_LEN);

	*result = PointerGetDatum(uuid);
	return decode_hex(swar_load(text), load_across(text + 8 + gap, gap), uuid) &&
		   decode_hex(load_across(text + 16 + 3 * gap, gap), swar_load(text + 24 + 4 * gap),
					  uuid + 8);
}

static bool
convert_uuid(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	if (length == 36 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-')
		return decode_uuid(text, 1, arena, result);
	return length == 32 && decode_uuid(text, 0, arena, result);
}

static bool
convert_bytea(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	int size = length / 2 - 1;
	char last[16];
	bool is_valid = true;
	char *bytes;
	int done = 0;

	if (length < 2 || length % 2 != 0 || text[0] != '\\' || text[1] != 'x')
		return false;
	text += 2;
	bytes = arena_alloc(arena, VARHDRSZ + size + sizeof(uint64));
	SET_VARSIZE(bytes, VARHDRSZ + size);
	*result = PointerGetDatum(bytes);
	for (; size - done >= 8; done += 8, text += 16)
		is_valid &= decode_hex(swar_load(text), swar_load(text + 8), VARDATA(bytes) + done);
	if (done == size)
		return is_valid;
	memcpy(memset(last, '0', sizeof(last)), text, 2 * (size - done));
	return is_valid && decode_hex(swar_load(last), swar_load(last + 8), VARDATA(bytes) + done);
}

DirectConversion
convert_choose_string(Converter *converter, Oid type)
{
	switch (type)
	{
		case TEXTOID:
			return convert_text;
		case VARCHAROID:
		case BPCHAROID:
			if (converter->typmod < VARHDRSZ)
				return convert_text;
			converter->max_length = converter->typmod - VARHDRSZ;
			return type == VARCHAROID ? convert_varchar : convert_bpchar;
		case UUIDOID:
			return convert_uuid;
		case BYTEAOID:
			return convert_bytea;
		default:
			return NULL;
	}
}
