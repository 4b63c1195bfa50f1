/*
 * convert_internal.h
 *	  What convert.c needs from the files that each convert a family of types.
 */
#ifndef BATCH_CONVERT_INTERNAL_H
#define BATCH_CONVERT_INTERNAL_H

#include <float.h>

#include "compat.h"
#include "value/convert.h"

/* False where arithmetic on doubles is done in a wider type, and so rounds twice. */
#define CONVERT_EXACT_DOUBLES (FLT_EVAL_METHOD == 0)

/* A larger array or jsonb is declined, so no limit of core's is reached, and little memory kept. */
#define CONVERT_MAX_COMPOSITE (128 * 1024)

/*
 * Each family returns its direct conversion for a type, having set the fields
 * of the converter that it needs, or NULL if it has none.
 */
extern DirectConversion convert_choose_number(Converter *converter, Oid type);
extern DirectConversion convert_choose_numeric(Converter *converter, Oid type);
extern DirectConversion convert_choose_datetime(Converter *converter, Oid type);
extern DirectConversion convert_choose_string(Converter *converter, Oid type);
extern DirectConversion convert_choose_enum(Converter *converter, Oid type);
extern DirectConversion convert_choose_inet(Converter *converter, Oid type);
extern DirectConversion convert_choose_array(Converter *converter, Oid type);
extern DirectConversion convert_choose_jsonb(Converter *converter, Oid type);
extern DirectConversion convert_choose_binary(Converter *converter, Oid type);

extern bool convert_decline(Converter *converter, const char *text, int length, Arena *arena,
							Datum *result);

extern bool convert_receive_numeric(Converter *converter, const char *bytes, int length,
									Arena *arena, Datum *result);

extern DateFieldOrder convert_dotted_order(const Spelling *spelling);

/* Calls the input function of a date or timestamp, with no regard to DateStyle. */
extern Datum convert_date_by_input(Converter *converter, char *string);
extern Datum convert_dates_within_by_input(Converter *converter, char *string);

/* A Respelling writes at most so many bytes more than it was given. */
#define RESPELLING_GROWTH 64

/* convert_separators.c */
extern int convert_respell_number(const Converter *converter, const char *text, int length,
								  char *result);
extern void convert_refuse_number(const Converter *converter, const char *string);
extern int convert_drop_zero_fraction(const Converter *converter, const char *number, int length);

/* These compile the spelling's pattern, and return the Respelling that applies it. */
extern Respelling convert_choose_date_pattern(Converter *converter);
extern Respelling convert_choose_number_pattern(Converter *converter);
extern const char *convert_take_literal(const char *pattern, char **literal);
pg_noreturn extern void convert_refuse_pattern(const Converter *converter, const char *detail);

/* The part of a text that is still to be read */
typedef struct Cursor
{
	const char *next;
	const char *end;
} Cursor;

static inline Cursor
cursor_trimmed(const char *text, int length)
{
	Cursor cursor = {text, text + length};

	while (cursor.next < cursor.end && (*cursor.next == ' ' || *cursor.next == '\t'))
		cursor.next++;
	while (cursor.next < cursor.end && (cursor.end[-1] == ' ' || cursor.end[-1] == '\t'))
		cursor.end--;
	return cursor;
}

/* Steps over the literal, if that comes next. */
static inline bool
cursor_take(Cursor *cursor, const char *literal)
{
	const char *next = cursor->next;

	for (; *literal != '\0'; literal++)
	{
		if (next == cursor->end || *next++ != *literal)
			return false;
	}
	cursor->next = next;
	return true;
}

static inline void
cursor_skip_spaces(Cursor *cursor)
{
	while (cursor_take(cursor, " "))
		continue;
}

static inline int
cursor_count_digits(const Cursor *cursor)
{
	const char *next = cursor->next;

	while (next < cursor->end && *next >= '0' && *next <= '9')
		next++;
	return (int) (next - cursor->next);
}

/* Moves the next digits to *result, and returns their number. */
static inline int
cursor_copy_digits(Cursor *cursor, char **result)
{
	const char *start = cursor->next;

	while (cursor->next < cursor->end && *cursor->next >= '0' && *cursor->next <= '9')
		*(*result)++ = *cursor->next++;
	return (int) (cursor->next - start);
}

/* Steps over a sign, and tells if it was a minus.  An empty text may end with length -1. */
static inline bool
convert_take_sign(const char **text, int *length)
{
	bool negative = **text == '-';
	int width = negative | (**text == '+');

	*text += width;
	*length -= width;
	return negative;
}

/* Within an array or a jsonb, a varlena must have the four-byte header. */
static inline int
convert_unpacked_size(Datum value)
{
	return (int) (VARHDRSZ + VARSIZE_ANY_EXHDR(DatumGetPointer(value)));
}

static inline void
convert_unpack(Datum value, void *place)
{
	int size = convert_unpacked_size(value);

	SET_VARSIZE(place, size);
	memcpy(VARDATA(place), VARDATA_ANY(DatumGetPointer(value)), size - VARHDRSZ);
}

/* Like Int64GetDatum(), which on 32-bit platforms would allocate outside the arena. */
static inline Datum
convert_int64_datum(int64 value, Arena *arena)
{
	if (FLOAT8PASSBYVAL)
		return Int64GetDatum(value);
	return PointerGetDatum(memcpy(arena_alloc(arena, sizeof(value)), &value, sizeof(value)));
}

#endif
