/*
 * convert.h
 *	  Text to Datum.
 *
 * A type's input function is the authority on its spellings.  The usual
 * spellings of the common types also have a direct conversion, which gives the
 * same Datum or declines, and never raises an error.
 */
#ifndef BATCH_CONVERT_H
#define BATCH_CONVERT_H

#include "fmgr.h"

#include "value/arena.h"

/* A direct conversion may load, but not use, this many bytes past its text. */
#define CONVERT_PADDING 64

/* The order of the fields in a date such as 03/04/2026. */
typedef enum DateFieldOrder
{
	DATE_ORDER_UNSTATED,
	DATE_ORDER_DMY,
	DATE_ORDER_MDY,
	DATE_ORDER_YMD,
} DateFieldOrder;

typedef struct Converter Converter;

typedef bool (*DirectConversion)(Converter *converter, const char *text, int length, Arena *arena,
								 Datum *result);

struct Converter
{
	DirectConversion direct; /* never NULL; may decline everything */
	bool checks_null;		 /* a domain: NULL too goes to convert_by_input() */

	/* The rest is private.  Under a domain, it describes the base type. */
	int32 typmod;
	int max_length; /* characters, or digits before the point */
	int scale;		/* of a numeric; -1 if the text decides */
	DateFieldOrder date_order;
	uint8 ruled_out; /* a bit for each order that some date did not fit */
	bool holds_date;
	bool contains_dates;		/* an array or a range of them */
	DirectConversion unchecked; /* direct, but for the domain's constraints */
	FmgrInfo input;
	Oid input_param;
	int16 typlen;
	bool typbyval;
	Oid domain; /* to check once converted, or InvalidOid */
	void *domain_cache;
};

/*
 * Allocates in the current memory context, and must run in a transaction.  The
 * converter outlives the transaction.
 */
extern Converter *converter_create(Oid type, int32 typmod, DateFieldOrder date_order);

/*
 * The text is valid in the server's encoding, holds no NUL, and is followed by
 * CONVERT_PADDING readable bytes.  A result passed by reference lies in the
 * arena.  Needs no subtransaction, snapshot or catalog access.
 */
static inline bool
convert_directly(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	return converter->direct(converter, text, length, arena, result);
}

/*
 * Converts what convert_directly() declined, or raises the type's error.  The
 * text is as above, or NULL.  May leave garbage in the current memory context.
 */
extern Datum convert_by_input(Converter *converter, const char *text, int length, Arena *arena);

#endif
