/*
 * attempt.c
 *	  Begins, commits and rolls back; no other part of the engine does.
 *
 * An attempt runs the job's own work, can be cancelled, and reports its error to
 * the caller.  Bookkeeping touches only our tables and cannot be cancelled, so
 * that a stop is always recorded; an error in it ends the process, and the
 * dispatcher records that.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "engine/attempt.h"
#include "ipc/slots.h"

static volatile sig_atomic_t is_cancellable;
static volatile sig_atomic_t is_past_deadline;

/* The handler of SIGINT, which timeouts send too.  Any other sender wants a stop. */
void
attempt_handle_cancel(SIGNAL_ARGS)
{
	if (my_slot != NULL && !get_timeout_indicator(LOCK_TIMEOUT, false) &&
		!get_timeout_indicator(STATEMENT_TIMEOUT, false))
		my_slot->stop_requested = true;
	if (is_cancellable)
		StatementCancelHandler(postgres_signal_arg);
	else
		SetLatch(MyLatch);
}

static void
handle_deadline(void)
{
	is_past_deadline = true;
	my_slot->stop_requested = true;
	if (is_cancellable)
		StatementCancelHandler(SIGALRM);
}

/* Once that time has passed, the execution stops as if it had been told to, at once. */
void
attempt_set_deadline(TimestampTz deadline)
{
	enable_timeout_at(RegisterTimeout(USER_TIMEOUT, handle_deadline), deadline);
}

bool
attempt_is_past_deadline(void)
{
	return is_past_deadline;
}

bool
attempt_stop_requested(void)
{
	return my_slot->stop_requested;
}

/* A timeout that fired and was never acted on must not be taken for a later signal's cause. */
static void
forget_cancellations(void)
{
	is_cancellable = false;
	disable_timeout(STATEMENT_TIMEOUT, false);
	disable_timeout(LOCK_TIMEOUT, false);
	QueryCancelPending = false;
}

static void
begin(void)
{
	MemoryContext caller = CurrentMemoryContext;

	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}

	/* now() is taken from this. */
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	MemoryContextSwitchTo(caller);
}

/*
 * Runs the body in a transaction, and in that transaction's memory.  Returns NULL
 * if it committed, or else the error, in the current memory context.
 */
ErrorData *
attempt_run(void (*body)(void *), void *argument)
{
	MemoryContext caller = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	begin();
	forget_cancellations();
	PG_TRY();
	{
		/* In this order, so that no request can fall between the two. */
		is_cancellable = true;
		if (attempt_stop_requested())
			ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED), errmsg("execution is being stopped"));

		MemoryContextSwitchTo(CurTransactionContext);
		body(argument);
		CommitTransactionCommand();
	}
	PG_CATCH();
	{
		is_cancellable = false;
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		AbortOutOfAnyTransaction();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	forget_cancellations();
	MemoryContextSwitchTo(caller);

	/* Or autovacuum would learn of our rows only when the process ends. */
	(void) pgstat_report_stat(false);
	return error;
}

/* Within an attempt: commits its work so far, and goes on in a new transaction. */
void
attempt_commit_so_far(void)
{
	MemoryContext caller = CurrentMemoryContext;

	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	begin();
}

/* Between attempts.  Returns early if a stop is requested. */
void
attempt_sleep(long milliseconds)
{
	TimestampTz end = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), milliseconds);

	while (!attempt_stop_requested() && milliseconds > 0)
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		milliseconds = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), end);
	}
}

/* Leaves the memory context as it is.  A role's or a job's defaults do not apply. */
void
attempt_begin_bookkeeping(void)
{
	begin();
	XactIsoLevel = XACT_READ_COMMITTED;
	XactReadOnly = false;
}

void
attempt_commit_bookkeeping(Durability durability)
{
	MemoryContext caller = CurrentMemoryContext;
	const char *level = NULL;

	/* A job may turn it off for its chunks, but its end must not be reported and then lost. */
	if (durability == COMMIT_LAZILY)
		level = "off";
	else if (synchronous_commit == SYNCHRONOUS_COMMIT_OFF)
	{
		level = GetConfigOptionResetString("synchronous_commit");
		level = strcmp(level, "off") == 0 ? "local" : level;
	}
	if (level != NULL)
		(void) set_config_option("synchronous_commit", level, PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_LOCAL, true, 0, false);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
}
