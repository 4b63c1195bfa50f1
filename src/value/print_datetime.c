/*
 * print_datetime.c
 *	  Direct conversion of dates, times and timestamps, in ISO style.
 *
 * Years outside 1 to 9999, and offsets from UTC that have seconds, are declined.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "pgtime.h"
#include "utils/date.h"
#include "utils/timestamp.h"

#include "value/print.h"
#include "value/swar.h"

/* In days from 2000-01-01: 0001-01-01, 10000-01-01, and the 1st of March of the year 0 */
#define FIRST_DAY (-730119)
#define END_DAY 2921940
#define FIRST_MARCH (-730425)

#define UNIX_SECONDS_OF_FIRST_DAY \
	((int64) (FIRST_DAY + POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY)

/* Time is cut into periods of 48 days, which change their offset once at most, as a rule. */
#define PERIOD_BITS 22
#define CACHED_PERIODS 256

typedef struct Period
{
	const pg_tz *zone; /* NULL if it is unused */
	pg_time_t start;
	pg_time_t change;
	pg_time_t second_change; /* from then on, the offset is not known */
	long offsets[2];		 /* before and after the change */
} Period;

typedef struct ZoneCache
{
	Period periods[CACHED_PERIODS];
} ZoneCache;

static inline bool
is_iso(const Printer *printer)
{
	return printer->style == PRINT_XSD || DateStyle == USE_ISO_DATES;
}

static inline bool
is_in_range(Timestamp timestamp)
{
	return timestamp >= FIRST_DAY * USECS_PER_DAY && timestamp < END_DAY * USECS_PER_DAY;
}

/* Neri and Schneider's method, which counts years from March, so that a leap day comes last. */
static inline char *
put_date(int days, char *place)
{
	uint32 quarters = 4 * (uint32) (days - FIRST_MARCH) + 3;
	uint32 of_century = quarters % 146097 | 3;
	uint32 of_year = of_century % 1461 / 4;
	uint32 month_and_day = 2141 * of_year + 197913;
	bool is_next_year = of_year >= 306;
	uint32 year = 100 * (quarters / 146097) + of_century / 1461 + is_next_year;
	uint32 month = (month_and_day >> 16) - 12 * is_next_year;
	uint32 day = (month_and_day & 0xFFFF) / 2141 + 1;
	uint64 digits = print_digits(year, month * 100 + day) + SWAR_EACH('0');

	swar_store(place, digits);
	swar_store(place + 5, digits >> 32);
	swar_store(place + 8, digits >> 48);
	place[4] = place[7] = '-';
	return place + 10;
}

static inline char *
put_time(uint64 usecs, char *place)
{
	uint32 seconds = usecs / USECS_PER_SEC;
	uint32 fraction = usecs % USECS_PER_SEC;
	uint64 digits = print_digits(seconds / SECS_PER_HOUR * 100 + seconds / 60 % 60,
								 seconds % 60 * 100);

	swar_store(place, ((digits & 0xFFFF) | (digits & 0xFFFF0000) << 8 | digits >> 32 << 48) +
						  swar_load("00:00:00"));
	if (fraction == 0)
		return place + 8;
	digits = print_digits(fraction / 100, fraction % 100 * 100);
	place[8] = '.';
	swar_store(place + 9, digits + SWAR_EACH('0'));
	return place + 10 + pg_leftmost_one_pos64(digits) / 8;
}

static char *
print_date(Printer *printer, Datum value, char *place)
{
	DateADT date = DatumGetDateADT(value);

	return is_iso(printer) && date >= FIRST_DAY && date < END_DAY ? put_date(date, place) : NULL;
}

static char *
print_time(Printer *printer, Datum value, char *place)
{
	return put_time(DatumGetTimeADT(value), place);
}

static inline char *
print_timestamp(Printer *printer, Datum value, char *place)
{
	uint64 usecs;

	if (!is_iso(printer) || !is_in_range(DatumGetTimestamp(value)))
		return NULL;
	usecs = DatumGetTimestamp(value) - FIRST_DAY * USECS_PER_DAY;
	place = put_date((int) (usecs / USECS_PER_DAY) + FIRST_DAY, place);
	*place = printer->style == PRINT_XSD ? 'T' : ' ';
	return put_time(usecs % USECS_PER_DAY, place + 1);
}

static long
offset_at(pg_time_t time)
{
	return pg_localtime(&time, session_timezone)->tm_gmtoff;
}

static pg_time_t
next_change(pg_time_t after)
{
	long offset;
	int is_dst;
	pg_time_t change;
	int found = pg_next_dst_boundary(&after, &offset, &is_dst, &change, &offset, &is_dst,
									 session_timezone);

	return found > 0 ? change : found == 0 ? PG_INT64_MAX : after;
}

static pg_noinline void
fill_period(Period *period, pg_time_t start)
{
	pg_time_t change = next_change(start);

	*period = (Period){session_timezone, start, change, change, {offset_at(start)}};
	if (change < start + (1 << PERIOD_BITS))
	{
		period->offsets[1] = offset_at(change);
		period->second_change = next_change(change);
	}
}

static char *
print_timestamptz(Printer *printer, Datum value, char *place)
{
	TimestampTz timestamp = DatumGetTimestampTz(value);
	uint64 seconds;
	pg_time_t time;
	pg_time_t start;
	Period *period;
	long offset;
	uint32 minutes;

	if (!is_in_range(timestamp))
		return NULL;
	seconds = (uint64) (timestamp - FIRST_DAY * USECS_PER_DAY) / USECS_PER_SEC;
	time = (int64) seconds + UNIX_SECONDS_OF_FIRST_DAY;
	start = time - (int64) (seconds % (1 << PERIOD_BITS));
	period = &((ZoneCache *) printer->detail)->periods[(seconds >> PERIOD_BITS) % CACHED_PERIODS];
	if (unlikely(period->zone != session_timezone || period->start != start))
		fill_period(period, start);
	offset = period->offsets[time >= period->change];
	minutes = (uint32) labs(offset) / SECS_PER_MINUTE;
	if (time >= period->second_change || offset % SECS_PER_MINUTE != 0 || minutes >= 100 * 60)
		return NULL;

	place = print_timestamp(printer, TimestampGetDatum(timestamp + offset * USECS_PER_SEC), place);
	if (place == NULL)
		return NULL;
	place[0] = offset < 0 ? '-' : '+';
	place[1] = (char) ('0' + minutes / 600);
	place[2] = (char) ('0' + minutes / 60 % 10);
	if (minutes % 60 == 0 && printer->style == PRINT_SQL)
		return place + 3;
	place[3] = ':';
	place[4] = (char) ('0' + minutes % 60 / 10);
	place[5] = (char) ('0' + minutes % 10);
	return place + 6;
}

DirectPrint
print_choose_datetime(Printer *printer)
{
	switch (printer->type)
	{
		case DATEOID:
			return print_date;
		case TIMEOID:
			return print_time;
		case TIMESTAMPOID:
			return print_timestamp;
		case TIMESTAMPTZOID:
			printer->detail = palloc0(sizeof(ZoneCache));
			return print_timestamptz;
		default:
			return NULL;
	}
}
