/*
 * value_options.h
 *	  The options of any file reader that say how its values are written.
 */
#ifndef BATCH_VALUE_OPTIONS_H
#define BATCH_VALUE_OPTIONS_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#include "value/convert.h"

typedef struct ColumnOptions
{
	const char *name;
	Spelling spelling;
	bool has_nulls; /* even if they are none */
	List *nulls;	/* of strings */
} ColumnOptions;

typedef struct ValueOptions
{
	ColumnOptions defaults;
	List *columns;	/* of ColumnOptions: those that "formats" names */
	bool has_nulls; /* for any column */
} ValueOptions;

/* The options' values, in the order of their enums, which have "unstated" first */
extern const char *const value_date_orders[];
extern const char *const value_decimal_marks[];

extern ValueOptions *value_options_parse(Jsonb *given);
extern void value_options_parse_spelling(Jsonb *options, Spelling *spelling);
extern void value_options_check(const ValueOptions *options, List *columns);
extern const ColumnOptions *value_options_of(const ValueOptions *options, const char *column);
extern bool value_options_means_null(const ColumnOptions *options, const char *text, int length);

#endif
