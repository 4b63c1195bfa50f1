/*
 * convert_internal.h
 *	  What convert.c needs from the files that each convert a family of types.
 */
#ifndef BATCH_CONVERT_INTERNAL_H
#define BATCH_CONVERT_INTERNAL_H

#include <float.h>

#include "value/convert.h"

/* False where arithmetic on doubles is done in a wider type, and so rounds twice. */
#define CONVERT_EXACT_DOUBLES (FLT_EVAL_METHOD == 0)

/*
 * Each family returns its direct conversion for a type, having set the fields
 * of the converter that it needs, or NULL if it has none.
 */
extern DirectConversion convert_choose_number(Converter *converter, Oid type);
extern DirectConversion convert_choose_numeric(Converter *converter, Oid type);
extern DirectConversion convert_choose_datetime(Converter *converter, Oid type);
extern DirectConversion convert_choose_string(Converter *converter, Oid type);

/* Calls the input function of a date or timestamp, with no regard to DateStyle. */
extern Datum convert_date_by_input(Converter *converter, char *string);
extern Datum convert_dates_within_by_input(Converter *converter, char *string);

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

/* Like Int64GetDatum(), which on 32-bit platforms would allocate outside the arena. */
static inline Datum
convert_int64_datum(int64 value, Arena *arena)
{
	if (FLOAT8PASSBYVAL)
		return Int64GetDatum(value);
	return PointerGetDatum(memcpy(arena_alloc(arena, sizeof(value)), &value, sizeof(value)));
}

#endif
