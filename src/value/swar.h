/*
 * swar.h
 *	  Eight bytes of text at a time, in an ordinary register.
 *
 * On every platform the first byte of the text is the lowest of the word.
 * Whatever takes a pointer here loads whole words, so it may read up to eight
 * bytes more than it uses.
 */
#ifndef BATCH_SWAR_H
#define BATCH_SWAR_H

#include "port/pg_bitutils.h"
#include "port/pg_bswap.h"

/* Where it pays, SSE2 does the same for sixteen.  Every x86-64 processor has it. */
#if defined(__SSE2__) && !defined(BATCH_PORTABLE)
#define SWAR_HAVE_SSE2
#include <emmintrin.h>
#endif

#define SWAR_EACH(byte) (UINT64CONST(0x0101010101010101) * (uint8) (byte))
#define SWAR_HIGH_BITS SWAR_EACH(0x80)

static inline uint64
swar_load(const char *text)
{
	uint64 word;

	memcpy(&word, text, sizeof(word));
#ifdef WORDS_BIGENDIAN
	word = pg_bswap64(word);
#endif
	return word;
}

static inline void
swar_store(char *place, uint64 word)
{
#ifdef WORDS_BIGENDIAN
	word = pg_bswap64(word);
#endif
	memcpy(place, &word, sizeof(word));
}

/* Clears all but the first count bytes, of which there are up to seven. */
static inline uint64
swar_first(uint64 word, int count)
{
	return word & ((UINT64CONST(1) << (8 * count)) - 1);
}

/* The same for any count from -16 to 24, with no branch */
static inline uint64
swar_up_to(uint64 word, int count)
{
	static const uint64 masks[6] = {PG_UINT64_MAX, PG_UINT64_MAX, PG_UINT64_MAX};

	return word & swar_load((const char *) masks + 24 - count);
}

/* Zero if no byte is below the limit, of at most 128; else its lowest bit is in the first that is. */
static inline uint64
swar_find_below(uint64 word, int limit)
{
	return (word - SWAR_EACH(limit)) & ~word & SWAR_HIGH_BITS;
}

/* The same for bytes that equal this one */
static inline uint64
swar_find(uint64 word, char byte)
{
	return swar_find_below(word ^ SWAR_EACH(byte), 1);
}

/* Sets the high bit of exactly the bytes that equal c; other bits are noise. */
static inline uint64
swar_match(uint64 bytes, char c)
{
	uint64 differences = bytes ^ SWAR_EACH(c);

	return ~(((differences & ~SWAR_HIGH_BITS) + ~SWAR_HIGH_BITS) | differences);
}

/* Are all bytes from 1 to 127? */
static inline bool
swar_is_ascii(const char *text, int length)
{
	uint64 seen = 0;
	int done = 0;
	uint64 word;

	for (; length - done >= 8; done += 8)
	{
		word = swar_load(text + done);
		seen |= word | (word - SWAR_EACH(1));
	}
	word = swar_load(text + done);
	return ((seen | swar_first(word | (word - SWAR_EACH(1)), length - done)) & SWAR_HIGH_BITS) == 0;
}

/* Loads text so that digits become 0 to 9, and all else something greater. */
static inline uint64
swar_load_digits(const char *text)
{
	return swar_load(text) ^ SWAR_EACH('0');
}

/* Moves 1 to 8 digits to the end of the word, with zeros before them. */
static inline uint64
swar_align_digits(uint64 digits, int count)
{
	return digits << (64 - 8 * count);
}

/* Zero if all bytes are digits; else its lowest bit is in the first that is not. */
static inline uint64
swar_non_digits(uint64 digits)
{
	return ((digits + SWAR_EACH(0x80 - 10)) | digits) & SWAR_HIGH_BITS;
}

/* Turns eight digits into two numbers below 10000, one in each half of the word. */
static inline uint64
swar_digit_groups(uint64 digits)
{
	digits = (digits * (10 << 8 | 1)) >> 8 & UINT64CONST(0x00FF00FF00FF00FF);
	return (digits * (100 << 16 | 1)) >> 16 & UINT64CONST(0x0000FFFF0000FFFF);
}

static inline uint32
swar_digits_value(uint64 digits)
{
	return (swar_digit_groups(digits) * (UINT64CONST(10000) << 32 | 1)) >> 32;
}

/* The number of digits that the text starts with. */
static inline int
swar_count_digits(const char *text, int length)
{
	int count = 0;
	uint64 others;

	while ((others = swar_non_digits(swar_load_digits(text + count))) == 0)
	{
		count += 8;
		if (count >= length)
			return length;
	}
	count += pg_rightmost_one_pos64(others) / 8;
	return Min(count, length);
}

/* Reads 1 to 19 bytes as a number.  Returns false unless all are digits. */
static inline bool
swar_parse_digits(const char *text, int length, uint64 *result)
{
	int done = (length - 1) % 8u + 1;
	uint64 digits = swar_align_digits(swar_load_digits(text), done);
	uint64 others = swar_non_digits(digits);
	uint64 value = swar_digits_value(digits);

	for (; done < length; done += 8)
	{
		digits = swar_load_digits(text + done);
		others |= swar_non_digits(digits);
		value = value * 100000000 + swar_digits_value(digits);
	}
	*result = value;
	return others == 0;
}

#endif
