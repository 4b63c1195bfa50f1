/*
 * convert_date_order.c
 *	  Decides which of a date's numbers are the day, the month and the year.
 *
 * The input functions take that from DateStyle, which says nothing about a
 * file, and would load 03/04/2026 as the wrong day without complaint.  So we
 * settle the order from the reader's option or from the value, and set it for
 * the length of the call.  The text stays as it is, and errors quote it so.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datetime.h"

#include "errors.h"
#include "value/convert_internal.h"

#define DATE_PARTS 3

typedef struct Order
{
	const char *name;
	int setting; /* for DateOrder */
	int year;	 /* the positions of the parts */
	int month;
	int day;
} Order;

static const Order orders[] = {
	[DATE_ORDER_DMY] = {"DMY", DATEORDER_DMY, 2, 1, 0},
	[DATE_ORDER_MDY] = {"MDY", DATEORDER_MDY, 2, 0, 1},
	[DATE_ORDER_YMD] = {"YMD", DATEORDER_YMD, 0, 1, 2},
};

typedef struct NumericDate
{
	int nparts;
	int values[DATE_PARTS];
	int widths[DATE_PARTS];
	int ndots; /* between the parts */
} NumericDate;

/* Adds the numbers in one field.  Returns false if it holds a word, or too long a number. */
static bool
collect_parts(const char *field, NumericDate *date)
{
	while (*field != '\0' && date->nparts < DATE_PARTS)
	{
		int width = strspn(field, "0123456789");

		if (width > 9 || isalpha((unsigned char) *field))
			return false;
		if (width == 0)
		{
			date->ndots += *field++ == '.';
			continue;
		}
		date->values[date->nparts] = atoi(field);
		date->widths[date->nparts++] = width;
		field += width;
	}
	return true;
}

/*
 * Finds a date made of three numbers, of which the first could be a day or a
 * month.  The text is split as the input function will split it, so that even
 * "Fri 03 04 2026" is found.
 */
static bool
find_numeric_date(const char *string, NumericDate *date)
{
	char buffer[MAXDATELEN + MAXDATEFIELDS];
	char *fields[MAXDATEFIELDS];
	int types[MAXDATEFIELDS];
	int nfields;

	if (ParseDateTime(string, buffer, sizeof(buffer), fields, types, MAXDATEFIELDS, &nfields) != 0)
		return false;

	*date = (NumericDate){0};
	for (int i = 0; i < nfields && date->nparts < DATE_PARTS; i++)
	{
		if (types[i] == DTK_STRING)
		{
			int value;
			int kind = DecodeSpecial(i, fields[i], &value);

			if (kind == MONTH || kind == UNITS)
				return false;
		}
		else if (types[i] != DTK_TIME && isdigit((unsigned char) fields[i][0]) &&
				 !collect_parts(fields[i], date))
			return false;
	}
	return date->nparts == DATE_PARTS && date->widths[0] <= 2;
}

/* Returns a number that tells the day from all others, or 0 if there is no such day. */
static int64
read_date(const NumericDate *date, const Order *order)
{
	int year = date->values[order->year];
	int month = date->values[order->month];
	int day = date->values[order->day];

	/* Nobody starts a date with a year of one digit. */
	if (order->year == 0 && date->widths[0] == 1)
		return 0;
	if (date->widths[order->year] <= 2)
		year += year < 70 ? 2000 : 1900;
	if (year < 1 || month < 1 || month > MONTHS_PER_YEAR || day < 1 ||
		day > day_tab[isleap(year)][month - 1])
		return 0;
	return ((int64) year * 100 + month) * 100 + day;
}

/* Throws the current error again, but not its advice to change DateStyle. */
static void
rethrow_without_hint(MemoryContext context)
{
	ErrorData *error;

	if (geterrcode() != ERRCODE_DATETIME_FIELD_OVERFLOW)
		PG_RE_THROW();

	MemoryContextSwitchTo(context);
	error = CopyErrorData();
	FlushErrorState();
	error->hint = NULL;
	ReThrowError(error);
}

static Datum
input_in_order(Converter *converter, char *string, const Order *order)
{
	MemoryContext context = CurrentMemoryContext;
	int saved_order = DateOrder;
	Datum value;

	PG_TRY();
	{
		DateOrder = order->setting;
		value = InputFunctionCall(&converter->input, string, converter->input_param,
								  converter->typmod);
	}
	PG_CATCH();
	{
		DateOrder = saved_order;
		rethrow_without_hint(context);
		pg_unreachable();
	}
	PG_END_TRY();
	DateOrder = saved_order;
	return value;
}

static void
report_ambiguous(const char *string, const Order **valid, int nvalid)
{
	ereport(ERROR, errcode(ERRCODE_BATCH_AMBIGUOUS_VALUE),
			errmsg("date \"%s\" is ambiguous", string),
			nvalid == 2
				? errhint("Set the reader's date_order to '%s' or '%s'.", valid[0]->name,
						  valid[1]->name)
				: errhint("Set the reader's date_order to 'DMY', 'MDY' or 'YMD'."));
}

#define ALL_ORDERS (1 << DATE_ORDER_DMY | 1 << DATE_ORDER_MDY | 1 << DATE_ORDER_YMD)

/* Converts a date that must have the same meaning in every order that gives it one. */
static Datum
input_in_any_order(Converter *converter, char *string, const NumericDate *date)
{
	const Order *valid[lengthof(orders)];
	int nvalid = 0;
	bool ambiguous = false;
	uint8 ruled_out = 0;
	Datum value;

	for (int i = DATE_ORDER_DMY; i <= DATE_ORDER_YMD; i++)
	{
		int64 day = read_date(date, &orders[i]);

		if (day != 0)
		{
			valid[nvalid++] = &orders[i];
			ambiguous |= day != read_date(date, valid[0]);
		}
		else
			ruled_out |= 1 << i;
	}

	/* This comes first: a value with some other fault is an ordinary error, and can be skipped. */
	value = input_in_order(converter, string, nvalid > 0 ? valid[0] : &orders[DATE_ORDER_DMY]);
	if (ambiguous)
		report_ambiguous(string, valid, nvalid);
	if ((converter->ruled_out | ruled_out) == ALL_ORDERS && nvalid > 0)
		ereport(ERROR, errcode(ERRCODE_BATCH_AMBIGUOUS_VALUE),
				errmsg("date \"%s\" has its fields in another order than earlier dates", string),
				errhint("Set the reader's date_order to 'DMY', 'MDY' or 'YMD'."));
	converter->ruled_out |= nvalid > 0 ? ruled_out : 0;
	return value;
}

Datum
convert_date_by_input(Converter *converter, char *string)
{
	NumericDate date;

	if (converter->date_order != DATE_ORDER_UNSTATED)
		return input_in_order(converter, string, &orders[converter->date_order]);

	if (find_numeric_date(string, &date) && !(date.ndots == 2 && date.widths[2] == 4))
		return input_in_any_order(converter, string, &date);

	/* That leaves 31.01.2026, and dates with the year first or the month by name. */
	return input_in_order(converter, string, &orders[DATE_ORDER_DMY]);
}

/* For an array or a range, whose input function reads all of its dates in one order. */
Datum
convert_dates_within_by_input(Converter *converter, char *string)
{
	static const char punctuation[] = "{}[](),\"";
	NumericDate date;

	if (converter->date_order != DATE_ORDER_UNSTATED)
		return input_in_order(converter, string, &orders[converter->date_order]);

	for (const char *rest = string; *(rest += strspn(rest, punctuation)) != '\0';)
	{
		char *element = pnstrdup(rest, strcspn(rest, punctuation));

		if (find_numeric_date(element, &date) && !(date.ndots == 2 && date.widths[2] == 4))
			report_ambiguous(element, NULL, 0);
		rest += strlen(element);
	}
	return input_in_order(converter, string, &orders[DATE_ORDER_DMY]);
}
