/*
 * throttle.c
 *	  Judges the throttles, and sleeps while one of them holds.
 *
 * That is outside any transaction, so a paused step holds no lock and no snapshot.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "engine/attempt.h"
#include "engine/throttle.h"
#include "engine/tolerate.h"
#include "exec/statement.h"
#include "ipc/replay_lag.h"
#include "value/json.h"
#include "value/time_window.h"

/* A user's condition may be costly, and is asked less often. */
#define POLL_MS 100
#define CONDITION_POLL_MS 1000

static const char *const pause_reasons[] = {
	[ACTIVITY_WINDOW] = "the time is outside run_between",
	[ACTIVITY_LAG] = "a standby is further behind than max_replication_lag",
	[ACTIVITY_CONDITION] = "pause_when is true",
};

struct Throttle
{
	double rows_per_second; /* or 0 */
	pg_atomic_uint64 *due;	/* the time of the next chunk, at that rate */
	pg_atomic_uint64 own_due;
	TimeWindow *window;
	ReplayLag *lag;
	Statement *condition;
	bool condition_holds;
	bool holds;
	bool was_reported[lengthof(pause_reasons)];
};

Throttle *
throttle_create(Jsonb *definition, const Bindings *bindings)
{
	Throttle *throttle = palloc0(sizeof(Throttle));
	char *window = json_get_text(definition, "run_between");
	char *condition = json_get_text(definition, "pause_when");
	int64 lag = json_get_usecs(definition, "max_replication_lag", 0, "1 ms", "1 day");

	pg_atomic_init_u64(&throttle->own_due, 0);
	throttle->due = &throttle->own_due;
	throttle_set_rate(throttle, definition);
	if (window != NULL)
		throttle->window = time_window_parse(window, "run_between");
	if (lag > 0)
		throttle->lag = replay_lag_create(lag);
	if (condition != NULL)
		throttle->condition = statement_parse_clause(CLAUSE_WHERE, condition, "pause_when", NULL,
													 bindings);
	return throttle;
}

void
throttle_check(Throttle *throttle, bool follows_tasklet)
{
	if (throttle->condition != NULL)
		tolerate_statement(throttle->condition, follows_tasklet);
}

void
throttle_set_rate(Throttle *throttle, Jsonb *definition)
{
	double rate = json_get_number(definition, "max_rows_per_second", 0, 0.001, 1e12);

	if (rate != throttle->rows_per_second && throttle->rows_per_second > 0)
		pg_atomic_write_u64(throttle->due, 0);
	throttle->rows_per_second = rate;
}

/* The rate is that of all who share the pace together.  NULL ends that. */
void
throttle_share(Throttle *throttle, pg_atomic_uint64 *pace)
{
	uint64 due = pg_atomic_read_u64(throttle->due);

	throttle->due = pace != NULL ? pace : &throttle->own_due;
	if (due > pg_atomic_read_u64(throttle->due))
		pg_atomic_write_u64(throttle->due, due);
}

double
throttle_rate(const Throttle *throttle)
{
	return throttle->rows_per_second;
}

/* For a chunk that has committed.  Time lost in a pause is not made up for. */
void
throttle_count(Throttle *throttle, TimestampTz start, int64 rows)
{
	uint64 due = pg_atomic_read_u64(throttle->due);

	while (throttle->rows_per_second > 0 &&
		   !pg_atomic_compare_exchange_u64(throttle->due, &due,
										   Max(due, (uint64) start) +
											   (uint64) ((double) rows * USECS_PER_SEC /
														 throttle->rows_per_second)))
		continue;
}

static void
evaluate_condition(void *argument)
{
	Throttle *throttle = argument;

	throttle->condition_holds = statement_run(throttle->condition, &(StatementCall){0}) > 0;
}

static ActivityPause
judge(Throttle *throttle, ErrorData **error)
{
	if (throttle->window != NULL && !time_window_is_open(throttle->window))
		return ACTIVITY_WINDOW;
	if (throttle->lag != NULL && replay_lag_is_exceeded(throttle->lag))
		return ACTIVITY_LAG;
	if (throttle->condition == NULL)
		return ACTIVITY_WORKING;
	*error = attempt_run(evaluate_condition, throttle);
	return *error == NULL && throttle->condition_holds ? ACTIVITY_CONDITION : ACTIVITY_WORKING;
}

/* Sleeps for a while if the next chunk may not start.  Returns the error of pause_when, or NULL. */
ErrorData *
throttle_wait(Throttle *throttle, const char *step)
{
	long early = TimestampDifferenceMilliseconds(GetCurrentTimestamp(),
												 (TimestampTz) pg_atomic_read_u64(throttle->due));
	ErrorData *error = NULL;
	ActivityPause pause = ACTIVITY_WORKING;

	throttle->holds = false;
	if (attempt_is_test() || attempt_stop_requested())
		return NULL;
	if (early == 0)
		pause = judge(throttle, &error);
	throttle->holds = early != 0 || pause != ACTIVITY_WORKING;
	if (pause != ACTIVITY_WORKING && !throttle->was_reported[pause])
		ereport(NOTICE, errmsg("step \"%s\" pauses while %s", step, pause_reasons[pause]));
	throttle->was_reported[pause] = true;
	activity_report_pause(early > 0 ? ACTIVITY_RATE : pause);
	attempt_sleep(pause == ACTIVITY_WORKING	  ? Min(early, CONDITION_POLL_MS) :
				  pause == ACTIVITY_CONDITION ? CONDITION_POLL_MS :
												POLL_MS);
	return error;
}

/* Must the chunk wait on, after throttle_wait()? */
bool
throttle_holds(const Throttle *throttle)
{
	return throttle->holds;
}
