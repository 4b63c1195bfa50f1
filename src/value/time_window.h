/*
 * time_window.h
 *	  A part of each day, such as '22:00-06:00 Europe/Berlin'.
 */
#ifndef BATCH_TIME_WINDOW_H
#define BATCH_TIME_WINDOW_H

#include "pgtime.h"
#include "utils/date.h"

typedef struct TimeWindow
{
	TimeADT start;
	TimeADT end; /* not included; on the next day if it is before the start */
	pg_tz *zone;
} TimeWindow;

extern TimeWindow *time_window_parse(const char *text, const char *option);
extern bool time_window_is_open(const TimeWindow *window);

#endif
