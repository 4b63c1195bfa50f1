/*
 * convert_date_pattern.c
 *	  Reads dates and times by a to_timestamp() pattern, strictly.
 *
 * to_timestamp() takes any separator for any other, ignores what is left over and
 * makes up what is missing: '26-1' passes for YYYY-MM-DD.  We match the whole
 * text, and respell it in ISO form for the type's conversion.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/pg_list.h"
#include "utils/builtins.h"
#include "utils/datetime.h"

#include "value/convert_internal.h"

typedef enum Part
{
	/* Digits */
	PART_YEAR,
	PART_SHORT_YEAR,
	PART_ISO_YEAR,
	PART_MONTH,
	PART_DAY,
	PART_DAY_OF_YEAR,
	PART_ISO_WEEK,
	PART_ISO_WEEKDAY,
	PART_JULIAN_DAY,
	PART_HOUR,
	PART_HOUR_12,
	PART_MINUTE,
	PART_SECOND,
	PART_SECOND_OF_DAY,
	PART_FRACTION,
	PART_ZONE_MINUTE,

	/* Others */
	PART_ZONE_HOUR,
	PART_ZONE,
	PART_MONTH_NAME,
	PART_WEEKDAY,
	PART_MERIDIEM,
	PART_ORDINAL,
	PART_LITERAL,
	PART_MODIFIER,
	PART_COUNT,
} Part;

#define IS_DIGITS(part) ((part) <= PART_ZONE_MINUTE)

typedef struct Element
{
	const char *text; /* a keyword, or a literal */
	Part part;
	int min_width; /* in digits */
	int max_width; /* of a name, 3 if it is short */
} Element;

/* A keyword comes before those that it starts with. */
static const Element keywords[] = {
	{"YYYY", PART_YEAR, 4, 4},
	{"YY", PART_SHORT_YEAR, 2, 2},
	{"IYYY", PART_ISO_YEAR, 4, 4},
	{"IW", PART_ISO_WEEK, 1, 2},
	{"ID", PART_ISO_WEEKDAY, 1, 1},
	{"J", PART_JULIAN_DAY, 7, 7},
	{"MONTH", PART_MONTH_NAME},
	{"MON", PART_MONTH_NAME, 0, 3},
	{"MM", PART_MONTH, 1, 2},
	{"DAY", PART_WEEKDAY},
	{"DY", PART_WEEKDAY, 0, 3},
	{"DDD", PART_DAY_OF_YEAR, 1, 3},
	{"DD", PART_DAY, 1, 2},
	{"HH24", PART_HOUR, 1, 2},
	{"HH12", PART_HOUR_12, 1, 2},
	{"HH", PART_HOUR_12, 1, 2},
	{"MI", PART_MINUTE, 1, 2},
	{"SSSSS", PART_SECOND_OF_DAY, 1, 5},
	{"SSSS", PART_SECOND_OF_DAY, 1, 5},
	{"SS", PART_SECOND, 1, 2},
	{"MS", PART_FRACTION, 1, 3},
	{"US", PART_FRACTION, 1, 6},
	{"FF1", PART_FRACTION, 1, 1},
	{"FF2", PART_FRACTION, 1, 2},
	{"FF3", PART_FRACTION, 1, 3},
	{"FF4", PART_FRACTION, 1, 4},
	{"FF5", PART_FRACTION, 1, 5},
	{"FF6", PART_FRACTION, 1, 6},
	{"AM", PART_MERIDIEM},
	{"PM", PART_MERIDIEM},
	{"A.M.", PART_MERIDIEM},
	{"P.M.", PART_MERIDIEM},
	{"TZH", PART_ZONE_HOUR, 1, 2},
	{"TZM", PART_ZONE_MINUTE, 2, 2},
	{"TZ", PART_ZONE},
	{"OF", PART_ZONE},
	{"TH", PART_ORDINAL},
	{"FM", PART_MODIFIER},
	{"FX", PART_MODIFIER},
};

/* Longer than any abbreviation or offset */
#define MAX_ZONE_LENGTH 10

typedef struct DatePattern
{
	List *elements;
	bool has[PART_COUNT];
} DatePattern;

typedef struct Match
{
	Cursor cursor;
	const char *start;
	int values[PART_COUNT];
	bool is_west;
	Cursor zone;
} Match;

static bool
take_number(Cursor *cursor, const Element *element, int *value)
{
	int width = Min(cursor_count_digits(cursor), element->max_width);

	*value = 0;
	for (int i = 0; i < width; i++)
		*value = *value * 10 + (*cursor->next++ - '0');
	for (int i = width; element->part == PART_FRACTION && i < MAX_TIMESTAMP_PRECISION; i++)
		*value *= 10;
	return width >= element->min_width;
}

/* Finds one of the names, in any case, and gives its index.  A width of 0 is the name's own. */
static bool
take_name(Cursor *cursor, const char *const *names, int width, int *index)
{
	for (*index = 0; names[*index] != NULL; ++*index)
	{
		int length = width > 0 ? width : (int) strlen(names[*index]);

		if (cursor->end - cursor->next >= length &&
			pg_strncasecmp(cursor->next, names[*index], length) == 0)
		{
			cursor->next += length;
			return true;
		}
	}
	return false;
}

/* The input function judges it. */
static bool
take_zone(Match *match)
{
	Cursor *cursor = &match->cursor;
	bool is_offset;

	match->zone.next = cursor->next;
	is_offset = cursor_take(cursor, "+") || cursor_take(cursor, "-");
	while (cursor->next < cursor->end && !IS_HIGHBIT_SET(*cursor->next) &&
		   (is_offset ? isdigit(*cursor->next) || *cursor->next == ':' : isalpha(*cursor->next)))
		cursor->next++;
	match->zone.end = cursor->next;
	return match->zone.end > match->zone.next &&
		   match->zone.end - match->zone.next <= MAX_ZONE_LENGTH;
}

static bool
match_element(const Element *element, Match *match)
{
	static const char *const month_names[] = {"January",   "February", "March",	   "April",
											  "May",	   "June",	   "July",	   "August",
											  "September", "October",  "November", "December",
											  NULL};
	static const char *const meridiems[] = {"AM", "PM", "A.M.", "P.M.", NULL};
	static const char *const ordinals[] = {"st", "nd", "rd", "th", NULL};
	Cursor *cursor = &match->cursor;
	int *value = &match->values[element->part];

	switch (element->part)
	{
		case PART_LITERAL:
			/* to_char() pads names, and other programs numbers. */
			if (strcmp(element->text, " ") != 0)
				return cursor_take(cursor, element->text);
			cursor_skip_spaces(cursor);
			return cursor->next == cursor->end || cursor->next == match->start ||
				   cursor->next[-1] == ' ';
		case PART_MONTH_NAME:
		case PART_WEEKDAY:
			if (!take_name(cursor, element->part == PART_WEEKDAY ? days : month_names,
						   element->max_width, value))
				return false;
			if (element->max_width == 0)
				cursor_skip_spaces(cursor);
			return true;
		case PART_MERIDIEM:
			return take_name(cursor, meridiems, 0, value);
		case PART_ORDINAL:
			return take_name(cursor, ordinals, 0, value);
		case PART_ZONE:
			return take_zone(match);
		case PART_ZONE_HOUR:
			match->is_west = cursor_take(cursor, "-");
			return (match->is_west || cursor_take(cursor, "+")) &&
				   take_number(cursor, element, value);
		default:
			return take_number(cursor, element, value);
	}
}

/* Returns the Julian day, or -1 if there is no such date. */
static int
find_day(const DatePattern *pattern, const int *values)
{
	const bool *has = pattern->has;
	int year = values[PART_YEAR];
	int month = has[PART_MONTH_NAME] ? values[PART_MONTH_NAME] + 1 :
				has[PART_MONTH]		 ? values[PART_MONTH] :
									   1;
	int day = has[PART_DAY] ? values[PART_DAY] : 1;
	int julian;

	if (has[PART_JULIAN_DAY])
		return values[PART_JULIAN_DAY];
	if (has[PART_ISO_YEAR])
	{
		int week = has[PART_ISO_WEEK] ? values[PART_ISO_WEEK] : 1;

		day = has[PART_ISO_WEEKDAY] ? values[PART_ISO_WEEKDAY] : 1;
		if (values[PART_ISO_YEAR] == 0 || week < 1 || day < 1 || day > 7)
			return -1;

		/* A week belongs to the year of its Thursday. */
		julian = isoweek2j(values[PART_ISO_YEAR], week);
		return julian + 3 < date2j(values[PART_ISO_YEAR] + 1, 1, 1) ? julian + day - 1 : -1;
	}

	if (has[PART_SHORT_YEAR])
		year = values[PART_SHORT_YEAR] + (values[PART_SHORT_YEAR] < 70 ? 2000 : 1900);
	if (has[PART_DAY_OF_YEAR])
		day = values[PART_DAY_OF_YEAR];
	if (year < 1 || month < 1 || month > MONTHS_PER_YEAR || day < 1 ||
		day > (has[PART_DAY_OF_YEAR] ? 365 + isleap(year) : day_tab[isleap(year)][month - 1]))
		return -1;
	return date2j(year, month, day);
}

/* Returns the seconds since midnight, or -1 if there is no such time. */
static int
find_second(const DatePattern *pattern, const int *values)
{
	int hour = values[PART_HOUR];

	if (pattern->has[PART_SECOND_OF_DAY])
		return values[PART_SECOND_OF_DAY] < SECS_PER_DAY ? values[PART_SECOND_OF_DAY] : -1;
	if (pattern->has[PART_HOUR_12])
	{
		if (values[PART_HOUR_12] < 1 || values[PART_HOUR_12] > 12)
			return -1;
		hour = values[PART_HOUR_12] % 12 + 12 * (values[PART_MERIDIEM] % 2);
	}
	if (hour >= HOURS_PER_DAY || values[PART_MINUTE] >= MINS_PER_HOUR ||
		values[PART_SECOND] >= SECS_PER_MINUTE)
		return -1;
	return hour * SECS_PER_HOUR + values[PART_MINUTE] * SECS_PER_MINUTE + values[PART_SECOND];
}

static char *
append_number(char *next, char separator, int value, int width)
{
	if (separator != '\0')
		*next++ = separator;
	return pg_ultostr_zeropad(next, value, width);
}

static char *
append_time(char *next, const DatePattern *pattern, const Match *match, int second)
{
	next = append_number(next, '\0', second / SECS_PER_HOUR, 2);
	next = append_number(next, ':', second / SECS_PER_MINUTE % MINS_PER_HOUR, 2);
	next = append_number(next, ':', second % SECS_PER_MINUTE, 2);
	if (pattern->has[PART_FRACTION])
		next = append_number(next, '.', match->values[PART_FRACTION], MAX_TIMESTAMP_PRECISION);
	if (pattern->has[PART_ZONE_HOUR])
	{
		next = append_number(next, match->is_west ? '-' : '+', match->values[PART_ZONE_HOUR], 2);
		next = append_number(next, ':', match->values[PART_ZONE_MINUTE], 2);
	}
	else if (pattern->has[PART_ZONE])
	{
		*next++ = ' ';
		for (const char *zone = match->zone.next; zone < match->zone.end; zone++)
			*next++ = *zone;
	}
	return next;
}

static int
respell_by_pattern(const Converter *converter, const char *text, int length, char *result)
{
	const DatePattern *pattern = converter->pattern;
	Match match = {cursor_trimmed(text, length), text};
	char *next = result;
	int second;
	ListCell *cell;

	foreach(cell, pattern->elements)
	{
		if (!match_element(lfirst(cell), &match))
			return -1;
	}
	second = find_second(pattern, match.values);
	if (match.cursor.next != match.cursor.end || second < 0)
		return -1;

	if (converter->kind == VALUE_DATE)
	{
		int julian = find_day(pattern, match.values);
		int year;
		int month;
		int day;

		if (julian < date2j(1, 1, 1) ||
			(pattern->has[PART_WEEKDAY] && j2day(julian) != match.values[PART_WEEKDAY]))
			return -1;
		j2date(julian, &year, &month, &day);
		next = append_number(next, '\0', year, 4);
		next = append_number(next, '-', month, 2);
		next = append_number(next, '-', day, 2);
		if (converter->type == DATEOID)
			return (int) (next - result);
		*next++ = ' ';
	}
	return (int) (append_time(next, pattern, &match, second) - result);
}

/* Reads the element that the text starts with, and returns what follows. */
static const char *
parse_element(const Converter *converter, const char *text, Element *element)
{
	char *literal;

	for (size_t i = 0; i < lengthof(keywords); i++)
	{
		if (pg_strncasecmp(text, keywords[i].text, strlen(keywords[i].text)) == 0)
		{
			*element = keywords[i];
			return text + strlen(element->text);
		}
	}
	if (!IS_HIGHBIT_SET(*text) && isalpha(*text) && *text != 'T' && *text != 'Z')
		convert_refuse_pattern(
			converter,
			psprintf("\"%s\" is not supported there.  Text must be in double quotes.", text));
	text = convert_take_literal(text, &literal);
	*element = (Element){literal, PART_LITERAL};
	return text;
}

/* Refuses what would leave a part of the value unread, or make one up. */
static void
require_consistent(const Converter *converter, const bool *has)
{
	bool has_month = has[PART_MONTH] || has[PART_MONTH_NAME];
	bool has_year = has[PART_YEAR] || has[PART_SHORT_YEAR];

	if (converter->kind == VALUE_DATE &&
		(has[PART_YEAR] + has[PART_SHORT_YEAR] + has[PART_ISO_YEAR] + has[PART_JULIAN_DAY] != 1 ||
		 has[PART_MONTH] + has[PART_MONTH_NAME] + has[PART_DAY_OF_YEAR] > has_year ||
		 has[PART_DAY] > has_month ||
		 (has[PART_ISO_WEEK] || has[PART_ISO_WEEKDAY]) > has[PART_ISO_YEAR]))
		convert_refuse_pattern(converter, "It must give the year, and the day in one way at most.");
	if (has[PART_HOUR] + has[PART_HOUR_12] + has[PART_SECOND_OF_DAY] > 1 ||
		has[PART_HOUR_12] != has[PART_MERIDIEM])
		convert_refuse_pattern(converter, "The hour must be either HH24, or HH12 with AM.");
}

Respelling
convert_choose_date_pattern(Converter *converter)
{
	DatePattern *pattern = palloc0(sizeof(DatePattern));
	Element *last = NULL;

	for (const char *text = converter->spelling.pattern; *text != '\0';)
	{
		Element *element = palloc(sizeof(Element));

		text = parse_element(converter, text, element);
		if (element->part == PART_MODIFIER)
			continue;
		if (pattern->has[element->part] && element->part != PART_LITERAL)
			convert_refuse_pattern(converter,
								   psprintf("It has %s twice.  Months are MM, and minutes MI.",
											element->text));

		/* Only their widths tell adjacent numbers apart. */
		if (last != NULL && IS_DIGITS(element->part) &&
			(IS_DIGITS(last->part) || last->part == PART_ZONE_HOUR))
		{
			last->min_width = last->max_width;
			element->min_width = element->max_width;
		}
		pattern->has[element->part] = true;
		pattern->elements = lappend(pattern->elements, last = element);
	}
	require_consistent(converter, pattern->has);
	converter->pattern = pattern;
	return respell_by_pattern;
}
