/*
 * convert_date_order.c
 *	  Decides which of a date's numbers are the day, the month and the year.
 *
 * The input functions take that from DateStyle, which says nothing about a
 * file, and would load 03/04/2026 as the wrong day without complaint.  So we
 * settle the order from the column's spelling or from the value, and set it for
 * the length of the call.  The text stays as it is, and errors quote it so.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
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

/* The input functions read 030426 with the year first, whatever the order. */
static char *
separate_six_digits(char *string)
{
	const char *digits = string + strspn(string, " ");

	if (strspn(digits, "0123456789") != 6 || (digits[6] != '\0' && !strchr(" T", digits[6])))
		return string;
	return psprintf("%.2s-%.2s-%s", digits, digits + 2, digits + 4);
}

/*
 * Finds a date made of three numbers, of which the first could be a day or a
 * month, other than 31.01.2026.  The text is split as the input function will
 * split it, so that even "Fri 03 04 2026" is found.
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
	return date->nparts == DATE_PARTS && date->widths[0] <= 2 &&
		   !(date->ndots == 2 && date->widths[2] == 4);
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

/* Returns a bit for each order that gives the date a meaning, and says if they differ. */
static int
find_readings(const NumericDate *date, bool *differ)
{
	int readings = 0;
	int64 last = 0;

	*differ = false;
	for (int i = DATE_ORDER_DMY; i <= DATE_ORDER_YMD; i++)
	{
		int64 day = read_date(date, &orders[i]);

		if (day == 0)
			continue;
		readings |= 1 << i;
		*differ |= last != 0 && day != last;
		last = day;
	}
	return readings;
}

int
convert_possible_orders(const char *text, int length)
{
	NumericDate date;
	bool differ;
	int readings;

	/* Most dates start with their year. */
	if (length > MAXDATELEN ||
		(length > 4 && cursor_count_digits(&(Cursor){text, text + 5}) == 4) ||
		!find_numeric_date(separate_six_digits(pnstrdup(text, length)), &date))
		return 0;
	readings = find_readings(&date, &differ);
	return differ || pg_popcount32(readings) == 1 ? readings : 0;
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
report_ambiguous(const char *string, int readings)
{
	ereport(ERROR, errcode(ERRCODE_BATCH_AMBIGUOUS_VALUE),
			errmsg("date \"%s\" is ambiguous", string),
			pg_popcount32(readings) == 2
				? errhint("Set the reader's date_order to '%s' or '%s'.",
						  orders[pg_rightmost_one_pos32(readings)].name,
						  orders[pg_leftmost_one_pos32(readings)].name)
				: errhint("Set the reader's date_order to 'DMY', 'MDY' or 'YMD'."));
}

static bool
is_order_stated(const Spelling *spelling)
{
	return spelling->date_order != DATE_ORDER_UNSTATED && !spelling->is_order_inferred;
}

DateFieldOrder
convert_dotted_order(const Spelling *spelling)
{
	return is_order_stated(spelling) || spelling->is_strict ? spelling->date_order : DATE_ORDER_DMY;
}

/* For a spelling that states the order, or leaves it to DateStyle */
static Datum
input_as_stated(Converter *converter, char *string)
{
	if (converter->spelling.date_order == DATE_ORDER_UNSTATED)
		return InputFunctionCall(&converter->input, string, converter->input_param,
								 converter->typmod);
	return input_in_order(converter, string, &orders[converter->spelling.date_order]);
}

Datum
convert_date_by_input(Converter *converter, char *string)
{
	const Spelling *spelling = &converter->spelling;
	char *separated = spelling->is_strict ? string : separate_six_digits(string);
	NumericDate date;
	bool differ;
	int readings;
	Datum value;

	if (is_order_stated(spelling) || spelling->is_strict)
		return input_as_stated(converter, separated);

	/* That is 31.01.2026, or a date with the year first or the month by name. */
	if (!find_numeric_date(separated, &date))
		return input_in_order(converter, string, &orders[DATE_ORDER_DMY]);
	if (spelling->is_order_inferred)
		return input_in_order(converter, separated, &orders[spelling->date_order]);

	/* This comes first: a value with some other fault is an ordinary error, and can be skipped. */
	readings = find_readings(&date, &differ);
	value =
		input_in_order(converter, separated,
					   &orders[readings != 0 ? pg_rightmost_one_pos32(readings) : DATE_ORDER_DMY]);
	if (differ)
		report_ambiguous(string, readings);
	if (spelling->has_mixed_dates && pg_popcount32(readings) == 1)
		ereport(ERROR, errcode(ERRCODE_BATCH_AMBIGUOUS_VALUE),
				errmsg("date \"%s\" has its fields in another order than other dates of its column", string),
				errhint("Set the reader's date_order to 'DMY', 'MDY' or 'YMD'."));
	return value;
}

/* For an array or a range, whose input function reads all of its dates in one order. */
Datum
convert_dates_within_by_input(Converter *converter, char *string)
{
	static const char punctuation[] = "{}[](),\"";
	NumericDate date;

	if (is_order_stated(&converter->spelling) || converter->spelling.is_strict)
		return input_as_stated(converter, string);

	for (const char *rest = string; *(rest += strspn(rest, punctuation)) != '\0';)
	{
		char *element = pnstrdup(rest, strcspn(rest, punctuation));

		if (find_numeric_date(element, &date))
			report_ambiguous(element, 0);
		rest += strlen(element);
	}
	return input_in_order(converter, string, &orders[DATE_ORDER_DMY]);
}
