/*
 * retention.c
 *	  Purges by batch.history_retention, in a worker whose execution has ended.
 *
 * History grows only when jobs run, so no process need wake up for this.  It covers
 * the jobs of the worker's role, as the setting may be that role's own.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/history.h"
#include "engine/attempt.h"
#include "engine/session.h"
#include "ipc/guc.h"
#include "runtime/runtime.h"

/* Queued jobs may be waiting for this worker's slot; the next one goes on with the rest. */
#define TIME_LIMIT_MS 1000

static void
begin_purge(void *purge)
{
	session_reset(list_make3("lock_timeout=100ms", "default_transaction_read_only=off",
							 "default_transaction_isolation=read committed"));
	MemoryContextSwitchTo(TopMemoryContext);
	if (guc_history_retention > 0 && query_extension_exists())
		*(Purge *) purge =
			history_begin_purge(GetCurrentTimestamp() - guc_history_retention * USECS_PER_SEC, 0,
								GetUserId());
}

static void
purge_some(void *purge)
{
	history_purge_some(purge);
}

void
retention_apply(void)
{
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), TIME_LIMIT_MS);
	Purge purge = {0};
	ErrorData *error;

	/* What a job has set does not count. */
	if (strcmp(GetConfigOptionResetString("batch.history_retention"), "0") == 0)
		return;
	error = attempt_run(begin_purge, &purge);
	while (error == NULL && purge.jobs != NIL && GetCurrentTimestamp() < deadline)
		error = attempt_run(purge_some, &purge);
	if (error != NULL && !attempt_ended_by_stop(error) &&
		error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
		ereport(LOG, errmsg("could not purge the history: %s", error->message));
}
