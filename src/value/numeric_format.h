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

#define HEADER_FORM_MASK 0xC000
#define HEADER_SHORT 0x8000
#define HEADER_NEGATIVE 0x2000
#define HEADER_SCALE_MASK 0x1F80
#define HEADER_SCALE_SHIFT 7
#define HEADER_WEIGHT_MASK 0x007F
#define HEADER_WEIGHT_SIGN 0x0040

#define GROUP_DIGITS 4

#endif
