/*
 * activity.h
 *	  What a worker tells operators about itself.
 */
#ifndef BATCH_ACTIVITY_H
#define BATCH_ACTIVITY_H

/* Why a worker sleeps between attempts */
typedef enum ActivityPause
{
	ACTIVITY_WORKING,
	ACTIVITY_RATE,
	ACTIVITY_WINDOW,
	ACTIVITY_LAG,
	ACTIVITY_CONDITION,
	ACTIVITY_BACKOFF,
} ActivityPause;

/* Part of its slot */
typedef struct Activity
{
	int64 step_execution_id; /* or 0 */
	ActivityPause pause;
} Activity;

extern void activity_begin(void);

/* These do nothing in a process that is no worker. */
extern void activity_report(const char *job, int64 execution_id, const char *step,
							int64 step_execution_id);
extern void activity_report_pause(ActivityPause pause);

extern const char *activity_pause_name(ActivityPause pause);

#endif
