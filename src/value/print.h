/*
 * print.h
 *	  Datum to text.
 *
 * A type's output function is the authority on its spelling.  The usual values
 * of the common types also have a direct conversion, which gives the same text
 * or declines, and never raises an error.
 */
#ifndef BATCH_PRINT_H
#define BATCH_PRINT_H

#include "fmgr.h"
#include "lib/stringinfo.h"

#include "compat.h"

/* A direct conversion may overwrite this many bytes, and its text has only these characters. */
#define PRINT_ROOM 128
#define PRINT_ALPHABET "0123456789abcdeflrstuT+-.: "

typedef enum PrintStyle
{
	PRINT_SQL,
	PRINT_XSD,	  /* Booleans, dates and timestamps as to_json() spells them, less its quotes */
	PRINT_BINARY, /* only for the direct conversion: a field of COPY's binary format */
} PrintStyle;

/* Bytes that need not end with a NUL */
typedef struct Span
{
	const char *data;
	int length;
} Span;

typedef struct Printer Printer;

/* Returns the end of what it has put at the place, or NULL to decline. */
typedef char *(*DirectPrint)(Printer *printer, Datum value, char *place);

/* For a value of many parts: appends its text, which may be any, or returns false to decline. */
typedef bool (*Composition)(Printer *printer, Datum value, StringInfo out);

struct Printer
{
	DirectPrint direct; /* or NULL */
	Oid type;			/* under a domain, its base type */
	bool is_string;		/* the Datum holds the text */

	/* Private */
	PrintStyle style;
	FmgrInfo output;
	Composition compose; /* or NULL */
	StringInfoData composed;
	void *detail; /* the conversion's own */
	char scratch[PRINT_ROOM];
};

/* Allocates in the current memory context, and must run in a transaction. */
extern Printer *printer_create(Oid type, PrintStyle style);

/* The text lasts until the next call, and may lie in the current memory context. */
extern Span print_value(Printer *printer, Datum value);

/* For the direct conversions: eight digits, as 0 to 9 in a word, from two numbers below 10000 */
extern uint32 print_digit_groups[10000];

static inline uint64
print_digits(uint32 first, uint32 second)
{
	return print_digit_groups[first] | (uint64) print_digit_groups[second] << 32;
}

/* For print.c.  Each returns NULL for a type that is not its own. */
extern DirectPrint print_choose_number(Printer *printer);
extern DirectPrint print_choose_datetime(Printer *printer);
extern DirectPrint print_choose_binary(Printer *printer);
extern Composition print_choose_array(Printer *printer);
extern Composition print_choose_jsonb(Printer *printer);

static inline Span
span_of(const char *string)
{
	return (Span){string, (int) strlen(string)};
}

/* Unlike StringInfo's own functions, those here leave no NUL at the end, only room for it. */
static inline char *
span_reserve(StringInfo out, int length)
{
	if (unlikely(length >= out->maxlen - out->len))
		enlargeStringInfo(out, length);
	return out->data + out->len;
}

static inline void
span_append(StringInfo out, Span text)
{
	memcpy(span_reserve(out, text.length), text.data, text.length);
	out->len += text.length;
}

static inline Span
span_of_text(Datum value)
{
	struct varlena *text = (struct varlena *) DatumGetPointer(value);

	if (unlikely(VARATT_IS_COMPRESSED(text) || VARATT_IS_EXTERNAL(text)))
		text = pg_detoast_datum_packed(text);
	return (Span){VARDATA_ANY(text), (int) VARSIZE_ANY_EXHDR(text)};
}

#endif
