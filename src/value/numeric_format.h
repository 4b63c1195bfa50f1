/*
 * numeric_format.h
 *	  The short form of a numeric.
 *
 * numeric.c keeps its format to itself, but pg_upgrade keeps it from changing.
 * The short form is a 16-bit header, then the value's groups of four decimal
 * digits, counted from the point, without zero groups at either end.  The weight
 * is the power of 10000 of the first group.  Zero has no groups, no weight and no
 * sign.
 */
#ifndef BATCH_NUMERIC_FORMAT_H
#define BATCH_NUMERIC_FORMAT_H

#include "compat.h"

#define HEADER_FORM_MASK 0xC000
#define HEADER_SHORT 0x8000
#define HEADER_NEGATIVE 0x2000
#define HEADER_SCALE_MASK 0x1F80
#define HEADER_SCALE_SHIFT 7
#define HEADER_WEIGHT_MASK 0x007F
#define HEADER_WEIGHT_SIGN 0x0040

#define GROUP_DIGITS 4

/* numeric_send() begins with the number of groups, the weight, the sign and the scale. */
#define SENT_HEADER_WORDS 4
#define SENT_NEGATIVE 0x4000

typedef struct ShortNumeric
{
	const char *groups; /* not aligned */
	int count;
	int weight;
	int scale;
	bool negative;
} ShortNumeric;

/* Returns false if the value is toasted, or has another form. */
static inline bool
short_numeric_open(Datum value, ShortNumeric *numeric)
{
	const char *pointer = DatumGetPointer(value);
	uint16 header;

	if (VARATT_IS_COMPRESSED(pointer) || VARATT_IS_EXTERNAL(pointer))
		return false;
	memcpy(&header, VARDATA_ANY(pointer), sizeof(header));
	numeric->groups = VARDATA_ANY(pointer) + sizeof(header);
	numeric->count = (int) (VARSIZE_ANY_EXHDR(pointer) / sizeof(uint16)) - 1;
	numeric->weight = (header & HEADER_WEIGHT_MASK) - 2 * (header & HEADER_WEIGHT_SIGN);
	numeric->scale = (header & HEADER_SCALE_MASK) >> HEADER_SCALE_SHIFT;
	numeric->negative = (header & HEADER_NEGATIVE) != 0;
	return (header & HEADER_FORM_MASK) == HEADER_SHORT;
}

/* Groups that are not stored are zero. */
static inline uint32
short_numeric_group(const ShortNumeric *numeric, int index)
{
	uint16 group = 0;

	if (index >= 0 && index < numeric->count)
		memcpy(&group, numeric->groups + index * sizeof(group), sizeof(group));
	return Min(group, 9999); /* were it corrupt */
}

#endif
