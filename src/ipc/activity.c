/*
 * activity.c
 *	  Says what a worker is doing: in its slot, in pg_stat_activity and in the server log.
 */
#include "postgres.h"

#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "ipc/slots.h"

static char *description;
static emit_log_hook_type next_log_hook;

/*
 * No escape of log_line_prefix tells one worker from another.  An error context
 * callback would not do, as it would also reach the errors that the history keeps.
 */
static void
add_to_log_entry(ErrorData *entry)
{
	const char *name = MyBgworkerEntry->bgw_name;
	char *line = description != NULL ? psprintf("%s: %s", name, description) : pstrdup(name);

	entry->context = entry->context != NULL ? psprintf("%s\n%s", entry->context, line) : line;
	if (next_log_hook != NULL)
		next_log_hook(entry);
}

/* For a worker that has connected.  The name outlasts RESET ALL, but a job may set its own. */
void
activity_begin(void)
{
	SetConfigOption("application_name", MyBgworkerEntry->bgw_name, PGC_USERSET, PGC_S_CLIENT);
	next_log_hook = emit_log_hook;
	emit_log_hook = add_to_log_entry;
}

/* Before each attempt.  The step is NULL for what a job does outside its steps. */
void
activity_report(const char *job, int64 execution_id, const char *step, int64 step_execution_id)
{
	MemoryContext caller;
	char *old = description;
	char *text;

	if (my_slot == NULL)
		return;
	my_slot->activity.pause = ACTIVITY_WORKING;
	if (step_execution_id != 0 && step_execution_id == my_slot->activity.step_execution_id)
		return;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	description = step != NULL ? psprintf("job \"%s\", step \"%s\"", job, step) :
								 psprintf("job \"%s\"", job);
	MemoryContextSwitchTo(caller);
	if (old != NULL)
		pfree(old);

	text = psprintf("batch: %s, execution %lld", description, (long long) execution_id);
	pgstat_report_activity(STATE_RUNNING, text);
	pfree(text);
	my_slot->activity.step_execution_id = step_execution_id;
}

void
activity_report_pause(ActivityPause pause)
{
	if (my_slot != NULL)
		my_slot->activity.pause = pause;
}

/* The option that causes it; NULL for none. */
const char *
activity_pause_name(ActivityPause pause)
{
	static const char *const names[] = {
		[ACTIVITY_RATE] = "max_rows_per_second", [ACTIVITY_WINDOW] = "run_between",
		[ACTIVITY_LAG] = "max_replication_lag",	 [ACTIVITY_CONDITION] = "pause_when",
		[ACTIVITY_BACKOFF] = "backoff",
	};

	return names[pause];
}
