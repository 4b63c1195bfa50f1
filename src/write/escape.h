/*
 * escape.h
 *	  Appends text, with some of its bytes replaced.
 *
 * Most values are short and have no such byte, so that case is made quick: one pass
 * copies and searches, with no loop over the last few bytes.
 */
#ifndef BATCH_ESCAPE_H
#define BATCH_ESCAPE_H

#include "value/print.h"
#include "value/swar.h"

#define ESCAPE_STRIDE 16
#define ESCAPE_MAX_LISTED 8
#define ESCAPE_MAX_LENGTH 6 /* of a replacement */

/* Zeroed, it replaces nothing. */
typedef struct Escapes
{
	const char *replacements[256];

	/* The same bytes, for the search.  Text holds no NUL, so that fills unused places. */
	char last_control[ESCAPE_STRIDE];
	char listed[ESCAPE_MAX_LISTED][ESCAPE_STRIDE];
	int listed_count;
} Escapes;

/* The replacement is not copied.  Many control characters must come in ascending order. */
extern void escape_add(Escapes *escapes, char byte, const char *replacement);
extern void escape_append_slowly(StringInfo out, Span text, const Escapes *escapes);

#ifdef SWAR_HAVE_SSE2

static inline __m128i
escape_match_four(const __m128i_u *listed, __m128i bytes)
{
	return _mm_cmpeq_epi8(bytes, listed[0]) | _mm_cmpeq_epi8(bytes, listed[1]) |
		   _mm_cmpeq_epi8(bytes, listed[2]) | _mm_cmpeq_epi8(bytes, listed[3]);
}

static inline int
escape_match(const Escapes *escapes, __m128i bytes)
{
	const __m128i_u *listed = (const __m128i_u *) escapes->listed;
	__m128i controls = _mm_min_epu8(bytes, *(const __m128i_u *) escapes->last_control);

	return _mm_movemask_epi8(_mm_cmpeq_epi8(controls, bytes) | escape_match_four(listed, bytes) |
							 escape_match_four(listed + 4, bytes));
}

/* Copies the first and the last so many bytes, which may overlap, and searches them. */
static pg_attribute_always_inline bool
escape_copy_ends(const Escapes *escapes, Span text, char *place, int size)
{
	int64 first = 0;
	int64 last = 0;

	memcpy(&first, text.data, size);
	memcpy(&last, text.data + text.length - size, size);
	memcpy(place, &first, size);
	memcpy(place + text.length - size, &last, size);
	return (escape_match(escapes, _mm_set_epi64x(first, last)) & ((1 << size) - 1) * 0x101) != 0;
}

#endif

/* Copies the text, unless any byte of it has a replacement; then it returns true. */
static pg_attribute_always_inline bool
escape_copy(const Escapes *escapes, Span text, char *place)
{
	int found = 0;

#ifdef SWAR_HAVE_SSE2
	if (text.length >= ESCAPE_STRIDE)
	{
		for (int done = 0; done < text.length; done += ESCAPE_STRIDE)
		{
			int start = Min(done, text.length - ESCAPE_STRIDE);
			__m128i bytes = _mm_loadu_si128((const __m128i_u *) (text.data + start));

			_mm_storeu_si128((__m128i_u *) (place + start), bytes);
			if (escape_match(escapes, bytes) != 0)
				return true;
		}
		return false;
	}
	if (text.length >= 8)
		return escape_copy_ends(escapes, text, place, 8);
	if (text.length >= 4)
		return escape_copy_ends(escapes, text, place, 4);
#endif
	for (int i = 0; i < text.length; i++)
	{
		place[i] = text.data[i];
		found |= escapes->replacements[(unsigned char) text.data[i]] != NULL;
	}
	return found != 0;
}

static pg_attribute_always_inline void
escape_append(StringInfo out, Span text, const Escapes *escapes)
{
	if (escape_copy(escapes, text, span_reserve(out, text.length)))
		escape_append_slowly(out, text, escapes);
	else
		out->len += text.length;
}

#endif
