/*
 * scan.h
 *	  Finds bytes in a record, sixteen at a time.
 *
 * Everything here may load, but not use, SCAN_WIDTH bytes past its text.
 */
#ifndef BATCH_SCAN_H
#define BATCH_SCAN_H

#include "value/swar.h"

#define SCAN_WIDTH 16

/* Bit n of a mask describes byte n of the text. */
static inline uint32
scan_equal(const char *text, char c)
{
#ifdef SWAR_HAVE_SSE2
	return _mm_movemask_epi8(
		_mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *) text), _mm_set1_epi8(c)));
#else
	uint32 mask = 0;

	for (int i = 0; i < SCAN_WIDTH; i++)
		mask |= (uint32) (text[i] == c) << i;
	return mask;
#endif
}

/* Marks line ends and bytes that are not from 1 to 127, and a few rare control characters. */
static inline uint32
scan_unusual(const char *text)
{
#ifdef SWAR_HAVE_SSE2
	uint32 mask = _mm_movemask_epi8(
		_mm_cmplt_epi8(_mm_loadu_si128((const __m128i *) text), _mm_set1_epi8('\r' + 1)));
#else
	uint32 mask = 0;

	for (int i = 0; i < SCAN_WIDTH; i++)
		mask |= (uint32) ((signed char) text[i] <= '\r') << i;
#endif
	return mask & ~scan_equal(text, '\t');
}

static inline bool
scan_is_line_end(char c)
{
	return c == '\n' || c == '\r';
}

static inline bool
scan_is_space(char c)
{
	return c == ' ' || c == '\t' || scan_is_line_end(c);
}

/* Returns where either byte is next, or size. */
static inline uint32
scan_for(const char *text, uint32 from, uint32 size, char one, char other)
{
	for (; from < size; from += SCAN_WIDTH)
	{
		uint32 mask = scan_equal(text + from, one) | scan_equal(text + from, other);

		if (mask != 0)
			return Min(from + pg_rightmost_one_pos32(mask), size);
	}
	return size;
}

/* Returns where the next CR or LF is, or size.  Clears *is_ascii if the bytes before it are not. */
static inline uint32
scan_line(const char *text, uint32 from, uint32 size, bool *is_ascii)
{
	for (; from < size; from += SCAN_WIDTH)
	{
		for (uint32 mask = scan_unusual(text + from); mask != 0; mask &= mask - 1)
		{
			uint32 at = from + pg_rightmost_one_pos32(mask);

			if (at >= size || scan_is_line_end(text[at]))
				return Min(at, size);
			if ((signed char) text[at] <= 0)
				*is_ascii = false;
		}
	}
	return size;
}

/* Returns the place after the line end that is at the given one, if there is any. */
static inline uint32
scan_past_line_end(const char *text, uint32 at, uint32 size)
{
	if (at < size && text[at] == '\r')
		at++;
	return at + (at < size && text[at] == '\n');
}

static inline uint32
scan_past_spaces(const char *text, uint32 from, uint32 size)
{
	while (from < size && scan_is_space(text[from]))
		from++;
	return from;
}

static inline uint32
scan_before_spaces(const char *text, uint32 start, uint32 end)
{
	while (end > start && scan_is_space(text[end - 1]))
		end--;
	return end;
}

#endif
