/*
 * convert_datetime.c
 *	  Direct conversions to date, time, timestamp, timestamptz and interval.
 *
 * These read fields of fixed width: YYYY-MM-DD, or DD/MM/YYYY and its like if
 * the order is settled, then HH:MM[:SS[.fraction]] and Z or an offset.  Other
 * spellings, and 24:00 and leap seconds, go by convert_date_order.c.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "pgtime.h"
#include "utils/date.h"
#include "utils/datetime.h"

#include "value/convert_internal.h"
#include "value/swar.h"

#define DATE_LENGTH 10

/* From the Unix epoch to PostgreSQL's */
#define EPOCH_SECONDS ((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY)

/*
 * A zone's offsets are cached by spans of local time, of 24 days: too short to
 * hold two changes in nearly all zones.  The cache covers 68 years.
 */
#define SPAN_BITS 21
#define SPAN_SECONDS (INT64CONST(1) << SPAN_BITS)
#define CACHED_SPANS 1024

typedef struct ZoneSpan
{
	pg_tz *zone; /* never freed, so the address identifies it */
	int32 number;
	int32 change;	  /* seconds into the span; -1 if not so simple */
	int32 offsets[2]; /* east of UTC, before the change and from it on */
} ZoneSpan;

static ZoneSpan zone_spans[CACHED_SPANS];

typedef struct DateTime
{
	int64 seconds; /* on the local clock, since PostgreSQL's epoch */
	int32 microseconds;
	bool has_offset;
	int32 offset; /* seconds east of UTC */
} DateTime;

/*
 * Matches count bytes, of at most eight, against a pattern in which 0 stands
 * for any digit.  Byte n of *pairs is then the number in bytes n and n + 1.
 */
static pg_attribute_always_inline bool
match_pattern(const char *text, const char *pattern, int count, uint64 *pairs)
{
	uint64 expected = swar_load(pattern);
	uint64 digits = swar_load(text) ^ expected;
	uint64 literals = ((expected ^ SWAR_EACH('0')) + SWAR_EACH(0x7F)) & SWAR_HIGH_BITS;

	if (count < 8)
		digits = swar_first(digits, count);
	*pairs = digits * 10 + (digits >> 8);

	/* As in swar_non_digits(), but where the pattern has a literal the limit is 0, not 9. */
	return (((digits + SWAR_EACH(0x80 - 10) + (literals >> 7) * 9) | digits) & SWAR_HIGH_BITS) == 0;
}

static inline uint32
pair_at(uint64 pairs, int position)
{
	return (uint8) (pairs >> (8 * position));
}

/* Does the work of date2j(), inline and only for the years 1 to 9999. */
static pg_attribute_always_inline bool
make_date_value(uint32 year, uint32 month, uint32 day, DateADT *result)
{
	static const uint8 month_lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
	static const uint16 since_march[] = {306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275};
	const int epoch_day = 730426; /* what the sum below gives for 2000-01-01 */

	if (unlikely(year == 0 || month - 1 >= MONTHS_PER_YEAR))
		return false;
	if (unlikely(day - 1 >= month_lengths[month - 1]) && !(month == 2 && day == 29 && isleap(year)))
		return false;

	/* In years that start with March, a leap day comes last. */
	year -= month <= 2;
	day += since_march[month - 1] + year * 365 + year / 4 - year / 100 + year / 400;
	*result = (int) day - epoch_day;
	return true;
}

/* Reads 31.01.2026 and its like, where convert_date_order.c would have no choice to make. */
static pg_attribute_always_inline bool
parse_year_last(const Converter *converter, const char *text, DateADT *result)
{
	DateFieldOrder order = converter->spelling.date_order;
	uint64 pairs;
	uint64 year;

	if (match_pattern(text, "00.00.00", 8, &pairs))
		order = converter->dotted_order;
	else if (!match_pattern(text, "00/00/00", 8, &pairs) &&
			 !match_pattern(text, "00-00-00", 8, &pairs))
		return false;

	if (!swar_parse_digits(text + 6, 4, &year))
		return false;
	if (order == DATE_ORDER_DMY)
		return make_date_value(year, pair_at(pairs, 3), pair_at(pairs, 0), result);
	if (order == DATE_ORDER_MDY)
		return make_date_value(year, pair_at(pairs, 0), pair_at(pairs, 3), result);
	return false;
}

/* Reads DATE_LENGTH bytes. */
static pg_attribute_always_inline bool
parse_date(const Converter *converter, const char *text, DateADT *result)
{
	uint64 head;
	uint64 tail;

	if (likely(match_pattern(text, "0000-00-", 8, &head) &&
			   match_pattern(text + 8, "00000000", 2, &tail)))
		return make_date_value(pair_at(head, 0) * 100 + pair_at(head, 2), pair_at(head, 5),
							   pair_at(tail, 0), result);
	return parse_year_last(converter, text, result);
}

/* Reads the digits after a point, and returns their number, or 0 to decline. */
static pg_attribute_always_inline int
parse_fraction(const char *text, int length, int32 *microseconds)
{
	int count = swar_count_digits(text, length);
	uint64 digits;

	if (likely(count <= 6))
	{
		*microseconds = swar_digits_value(swar_first(swar_load_digits(text), count) << 16);
		return count;
	}
	if (count > 9 || !CONVERT_EXACT_DOUBLES || !swar_parse_digits(text, count, &digits))
		return 0;

	/* Ties must fall as they do in the input function, which goes by way of a double. */
	*microseconds = (int32) rint(digits / (count == 7 ? 1e7 : count == 8 ? 1e8 : 1e9) * 1e6);
	return count;
}

/* Reads all of Z, +HH, +HHMM or +HH:MM, after an optional space. */
static pg_attribute_always_inline bool
parse_offset(const char *text, int length, int32 *offset)
{
	uint64 pairs;
	uint32 minutes = 0;

	if (text[0] == ' ')
	{
		text++;
		length--;
	}
	if (length == 1)
		return text[0] == 'Z';

	if (length == 6 && match_pattern(text + 1, "00:00000", 5, &pairs))
		minutes = pair_at(pairs, 3);
	else if (length == 5 && match_pattern(text + 1, "00000000", 4, &pairs))
		minutes = pair_at(pairs, 2);
	else if (length != 3 || !match_pattern(text + 1, "00000000", 2, &pairs))
		return false;

	*offset = pair_at(pairs, 0) * SECS_PER_HOUR + minutes * SECS_PER_MINUTE;
	*offset *= text[0] == '-' ? -1 : 1;
	return ((text[0] == '+') | (text[0] == '-')) && pair_at(pairs, 0) <= MAX_TZDISP_HOUR &&
		   minutes < MINS_PER_HOUR;
}

/* Reads all that follows the date and its separator. */
static pg_attribute_always_inline bool
parse_time(const char *text, int length, DateTime *result)
{
	uint64 pairs;
	int used;

	if (likely(length >= 8 && match_pattern(text, "00:00:00", 8, &pairs)))
		used = 8;
	else if (length >= 5 && match_pattern(text, "00:00:00", 5, &pairs))
		used = 5;
	else
		return false;

	if (unlikely(pair_at(pairs, 0) >= HOURS_PER_DAY || pair_at(pairs, 3) >= MINS_PER_HOUR ||
				 pair_at(pairs, 6) >= SECS_PER_MINUTE))
		return false;
	result->seconds += pair_at(pairs, 0) * SECS_PER_HOUR + pair_at(pairs, 3) * SECS_PER_MINUTE +
					   pair_at(pairs, 6);

	if (used == 8 && length > 8 && text[8] == '.')
	{
		int count = parse_fraction(text + 9, length - 9, &result->microseconds);

		if (count == 0)
			return false;
		used += 1 + count;
	}
	result->has_offset = used < length;
	return used == length || parse_offset(text + used, length - used, &result->offset);
}

static pg_attribute_always_inline bool
parse_datetime(const Converter *converter, const char *text, int length, DateTime *result)
{
	DateADT date;

	if (unlikely(length < DATE_LENGTH || !parse_date(converter, text, &date)))
		return false;
	*result = (DateTime){.seconds = (int64) date * SECS_PER_DAY};
	if (length == DATE_LENGTH)
		return true;
	return (text[DATE_LENGTH] == ' ' || text[DATE_LENGTH] == 'T') &&
		   parse_time(text + DATE_LENGTH + 1, length - DATE_LENGTH - 1, result);
}

/*
 * Finds the session zone's first change after a time, or PG_INT64_MAX.  Fails
 * for offsets of a day or more, which DetermineTimeZoneOffset() assumes away.
 */
static bool
find_next_change(pg_time_t after, pg_time_t *change, long offsets[2])
{
	int is_dst;
	int found = pg_next_dst_boundary(&after, &offsets[0], &is_dst, change, &offsets[1], &is_dst,
									 session_timezone);

	if (found == 0)
	{
		*change = PG_INT64_MAX;
		offsets[1] = offsets[0];
	}
	return found >= 0 && labs(offsets[0]) < SECS_PER_DAY && labs(offsets[1]) < SECS_PER_DAY;
}

/*
 * For local times that are skipped or repeated, DetermineTimeZoneOffset()'s
 * rules amount to this: a new offset holds from the time that it sets the clock to.
 */
static pg_noinline void
load_span(ZoneSpan *span, int32 number)
{
	pg_time_t start = number * SPAN_SECONDS + EPOCH_SECONDS;
	pg_time_t horizon = start + SPAN_SECONDS + SECS_PER_DAY;
	pg_time_t change;
	long offsets[2];

	*span = (ZoneSpan){.zone = session_timezone, .number = number, .change = -1};
	if (!find_next_change(start - SECS_PER_DAY, &change, offsets))
		return;
	span->offsets[0] = offsets[0];
	span->offsets[1] = offsets[1];

	if (change > horizon)
		span->change = SPAN_SECONDS;
	else
	{
		int32 local_change = Max(change + offsets[1] - start, 0);

		if (find_next_change(change + 1, &change, offsets) && change > horizon)
			span->change = local_change;
	}
}

static pg_noinline int32
compute_session_offset(int64 seconds)
{
	struct pg_tm tm;
	fsec_t fsec;

	if (timestamp2tm(seconds * USECS_PER_SEC, NULL, &tm, &fsec, NULL, NULL) != 0)
		elog(ERROR, "timestamp out of range");
	return -DetermineTimeZoneOffset(&tm, session_timezone);
}

/* The offset east of UTC of a local time in the session's zone. */
static inline int32
session_offset(int64 seconds)
{
	int32 number = (int32) (seconds >> SPAN_BITS);
	ZoneSpan *span = &zone_spans[(uint32) number % CACHED_SPANS];

	if (unlikely(span->zone != session_timezone || span->number != number))
		load_span(span, number);
	if (unlikely(span->change < 0))
		return compute_session_offset(seconds);
	return span->offsets[(seconds & (SPAN_SECONDS - 1)) >= span->change];
}

static inline Datum
make_timestamp_datum(const Converter *converter, const DateTime *time, Arena *arena)
{
	static const int32 units[MAX_TIMESTAMP_PRECISION] = {1000000, 100000, 10000, 1000, 100, 10};
	Timestamp value = time->seconds * USECS_PER_SEC + time->microseconds;

	if (converter->typmod >= 0 && converter->typmod < MAX_TIMESTAMP_PRECISION)
	{
		int32 unit = units[converter->typmod];
		int32 excess = time->microseconds % unit;

		/* Ties are rounded away from the epoch. */
		value += (excess + (value >= 0) > unit / 2) * unit - excess;
	}
	return convert_int64_datum(value, arena);
}

static bool
convert_date(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	DateADT date;

	if (length != DATE_LENGTH || !parse_date(converter, text, &date))
		return false;
	*result = DateADTGetDatum(date);
	return true;
}

/* Like timestamp_in(), this checks an offset and then ignores it. */
static bool
convert_timestamp(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	DateTime time;

	if (!parse_datetime(converter, text, length, &time))
		return false;
	*result = make_timestamp_datum(converter, &time, arena);
	return true;
}

static bool
convert_timestamptz(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	DateTime time;

	if (!parse_datetime(converter, text, length, &time))
		return false;
	time.seconds -= time.has_offset ? time.offset : session_offset(time.seconds);
	*result = make_timestamp_datum(converter, &time, arena);
	return true;
}

static bool
convert_time(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	DateTime time = {0};

	if (!parse_time(text, length, &time) || time.has_offset)
		return false;
	*result = make_timestamp_datum(converter, &time, arena);
	return true;
}

/* Reads so few digits that no field of an interval can overflow.  Returns their number, or 0. */
static inline int
parse_amount(const char *text, int length, uint64 *amount)
{
	int count = swar_count_digits(text, length);

	return count > 0 && count < 8 && swar_parse_digits(text, count, amount) ? count : 0;
}

/* Takes a part such as "3 days ", if that comes next. */
static inline int32
take_unit(Cursor *cursor, const char *unit)
{
	uint64 amount;
	int count = parse_amount(cursor->next, (int) (cursor->end - cursor->next), &amount);
	Cursor rest = {cursor->next + count, cursor->end};

	if (count == 0 || !cursor_take(&rest, unit))
		return 0;
	(void) cursor_take(&rest, "s");
	if (rest.next < rest.end && !cursor_take(&rest, " "))
		return 0;
	*cursor = rest;
	return (int32) amount;
}

/* Reads all of H:MM:SS[.fraction], with any number of hours. */
static inline bool
parse_duration(const char *text, int length, int64 *result)
{
	uint64 hours;
	uint64 pairs;
	int used = parse_amount(text, length, &hours);
	int32 microseconds = 0;

	if (used == 0 || length - used < 6 || !match_pattern(text + used, ":00:0000", 6, &pairs) ||
		pair_at(pairs, 1) >= MINS_PER_HOUR || pair_at(pairs, 4) >= SECS_PER_MINUTE)
		return false;
	used += 6;
	if (length > used + 1 && text[used] == '.')
		used += 1 + parse_fraction(text + used + 1, length - used - 1, &microseconds);
	*result = (int64) hours * USECS_PER_HOUR + pair_at(pairs, 1) * USECS_PER_MINUTE +
			  pair_at(pairs, 4) * USECS_PER_SEC + microseconds;
	return used == length;
}

/* As IntervalStyle postgres prints it.  With no sign, it means the same in every style. */
static bool
convert_interval(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	Cursor cursor = {text, text + length};
	Interval interval = {0};

	if (memchr(text, ' ', length) != NULL)
	{
		interval.month = take_unit(&cursor, " year") * MONTHS_PER_YEAR;
		interval.month += take_unit(&cursor, " mon");
		interval.day = take_unit(&cursor, " day");
	}
	if (length == 0 ||
		(cursor.next < cursor.end &&
		 !parse_duration(cursor.next, (int) (cursor.end - cursor.next), &interval.time)))
		return false;
	*result = arena_copy_datum(arena, PointerGetDatum(&interval), sizeof(interval));
	return true;
}

DirectConversion
convert_choose_datetime(Converter *converter, Oid type)
{
	switch (type)
	{
		case DATEOID:
			return convert_date;
		case TIMEOID:
			return convert_time;
		case TIMESTAMPOID:
			return convert_timestamp;
		case TIMESTAMPTZOID:
			return convert_timestamptz;
		case INTERVALOID:
			return converter->typmod < 0 ? convert_interval : NULL;
		default:
			return NULL;
	}
}
