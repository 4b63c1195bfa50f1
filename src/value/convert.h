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

/* The decimal mark; the other one may separate thousands. */
typedef enum DecimalMark
{
	DECIMAL_MARK_UNSTATED,
	DECIMAL_MARK_POINT,
	DECIMAL_MARK_COMMA,
} DecimalMark;

/* How a column's values are written.  All zeros reads whatever has only one meaning. */
typedef struct Spelling
{
	DateFieldOrder date_order;
	bool is_order_inferred; /* and so says nothing of 31.01.2026 or of month names */
	bool has_mixed_dates;	/* in several orders, so that none can be trusted */
	DecimalMark decimal_mark;
	const char *pattern; /* of to_timestamp(), to_number() or COBOL; or NULL */
	bool is_strict;		 /* what is not stated above is left to the input function */
	bool is_binary;		 /* they are no text, but what the type's receive function takes */
} Spelling;

typedef enum ValueKind
{
	VALUE_OTHER,
	VALUE_INTEGER,
	VALUE_DECIMAL,
	VALUE_DATE, /* with or without a time */
	VALUE_TIME,
} ValueKind;

typedef struct Converter Converter;

typedef bool (*DirectConversion)(Converter *converter, const char *text, int length, Arena *arena,
								 Datum *result);

/* Writes a value as its type spells it.  Returns the length, or -1 if it cannot. */
typedef int (*Respelling)(const Converter *converter, const char *text, int length, char *result);

struct Converter
{
	DirectConversion direct; /* never NULL; may decline everything */
	bool checks_null;		 /* a domain: NULL too goes to convert_by_input() */

	/* The rest is private.  Under a domain, it describes the base type. */
	int32 typmod;
	int max_length; /* characters, or digits before the point */
	int scale;		/* of a numeric; -1 if the text decides */
	Oid type;
	ValueKind kind;
	Spelling spelling;
	DateFieldOrder dotted_order; /* of a date such as 03.04.2026 */
	const void *pattern;		 /* compiled */
	void *detail;				 /* the direct conversion's own */
	Respelling respell;			 /* or NULL */
	DirectConversion plain;		 /* of a text that needs no respelling */
	bool contains_dates;		 /* an array or a range of them */
	DirectConversion unchecked;	 /* direct, but for the domain's constraints */
	FmgrInfo input;
	Oid input_param;
	int16 typlen;
	bool typbyval;
	Oid domain; /* to check once converted, or InvalidOid */
	void *domain_cache;
};

/*
 * Allocates in the current memory context, and must run in a transaction.  The
 * converter outlives the transaction, but not a change to a domain or an enum.
 */
extern Converter *converter_create(Oid type, int32 typmod, const Spelling *spelling);
extern ValueKind convert_kind_of(Oid type);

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

/*
 * For a domain with constraints: like convert_directly(), but checks them, and so needs all
 * that convert_by_input() does.  It leaves no garbage.
 */
extern bool convert_and_check(Converter *converter, const char *text, int length, Arena *arena,
							  Datum *result);

/*
 * These tell which orders, or which marks, can read a text: bit n stands for the
 * enum's value n.  The result is 0 if it makes no difference, or if none can.
 */
extern int convert_possible_orders(const char *text, int length);
extern int convert_possible_marks(const char *text, int length);

#endif
