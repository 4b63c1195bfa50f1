/*
 * time_window.c
 *	  Parses a window, and compares it with the clock of its zone.
 */
#include "postgres.h"

#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "value/time_window.h"

#define WINDOW_HINT errhint("Write it as in '22:00-06:00' or '22:00-06:00 Europe/Berlin'.")

static TimeADT
parse_time(char *text)
{
	return DatumGetTimeADT(OidInputFunctionCall(F_TIME_IN, text, InvalidOid, -1));
}

/* With no zone, it is the session's. */
TimeWindow *
time_window_parse(const char *text, const char *option)
{
	TimeWindow *window = palloc(sizeof(TimeWindow));
	char start[16];
	char end[16];
	int length = 0;
	const char *zone;

	if (sscanf(text, " %15[0-9:] - %15[0-9:] %n", start, end, &length) != 2 ||
		!strchr(start, ':') || !strchr(end, ':'))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for %s: \"%s\"", option, text),
				WINDOW_HINT);
	zone = text + length;
	*window = (TimeWindow){parse_time(start), parse_time(end),
						   zone[0] != '\0' ? pg_tzset(zone) : session_timezone};
	if (window->zone == NULL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("time zone \"%s\" not recognized", zone),
				WINDOW_HINT);
	if (window->start == window->end || window->start - window->end == USECS_PER_DAY)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not end when it starts", option));
	return window;
}

bool
time_window_is_open(const TimeWindow *window)
{
	pg_time_t now = timestamptz_to_time_t(GetCurrentTimestamp());
	TimeADT time;

	(void) tm2time(pg_localtime(&now, window->zone), 0, &time);
	if (window->start < window->end)
		return time >= window->start && time < window->end;
	return time >= window->start || time < window->end;
}
