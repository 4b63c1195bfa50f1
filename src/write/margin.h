/*
 * margin.h
 *	  The expressions header_text and footer_text.
 */
#ifndef BATCH_MARGIN_H
#define BATCH_MARGIN_H

#include "exec/statement.h"

typedef struct Margin Margin;

/* What such an expression sees as file.name, file.number and file.row_count */
typedef struct MarginFile
{
	const char *name;
	int number;
	int64 row_count; /* only for the footer */
} MarginFile;

/* Checks the syntax only.  Returns NULL if the option is not given. */
extern Margin *margin_parse(Jsonb *options, const char *key, bool has_row_count,
							const Bindings *bindings);

/* These take NULL too.  Its text is NULL, as is that of a null value. */
extern void margin_check(Margin *margin);
extern char *margin_evaluate(Margin *margin, const MarginFile *file);

#endif
