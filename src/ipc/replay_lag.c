/*
 * replay_lag.c
 *	  Compares what the standbys have replayed with what was flushed a while ago.
 *
 * pg_stat_replication shows an ordinary role nothing, so the WAL senders' own state
 * is read.  Their figure for the lag moves only when a standby replies, which a
 * stalled one does every ten seconds; so we also date the WAL ourselves.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/timestamp.h"

#include "ipc/replay_lag.h"

typedef struct Sample
{
	TimestampTz time;
	XLogRecPtr flushed;
} Sample;

struct ReplayLag
{
	int64 limit_usecs;
	XLogRecPtr overdue; /* was flushed longer ago than the limit */
	List *samples;		/* the younger ones, oldest first */
	MemoryContext context;
};

ReplayLag *
replay_lag_create(int64 limit_usecs)
{
	ReplayLag *lag = palloc(sizeof(ReplayLag));

	*lag = (ReplayLag){limit_usecs, .context = CurrentMemoryContext};
	return lag;
}

static void
take_sample(ReplayLag *lag, Sample now)
{
	MemoryContext caller = MemoryContextSwitchTo(lag->context);

	if (lag->samples == NIL || ((Sample *) llast(lag->samples))->flushed < now.flushed)
		lag->samples = lappend(lag->samples, memcpy(palloc(sizeof(now)), &now, sizeof(now)));
	while (lag->samples != NIL &&
		   now.time - ((Sample *) linitial(lag->samples))->time > lag->limit_usecs)
	{
		lag->overdue = ((Sample *) linitial(lag->samples))->flushed;
		pfree(linitial(lag->samples));
		lag->samples = list_delete_first(lag->samples);
	}
	MemoryContextSwitchTo(caller);
}

/* A logical sender is connected to a database. */
static bool
serves_standby(pid_t pid)
{
	PGPROC *process = BackendPidGetProc(pid);

	return process != NULL && !OidIsValid(process->databaseId);
}

bool
replay_lag_is_exceeded(ReplayLag *lag)
{
	XLogRecPtr flushed = GetFlushRecPtr(NULL);

	take_sample(lag, (Sample){GetCurrentTimestamp(), flushed});
	for (int i = 0; i < max_wal_senders; i++)
	{
		WalSnd *sender = &WalSndCtl->walsnds[i];
		pid_t pid;
		XLogRecPtr replayed;
		TimeOffset reported_lag;

		SpinLockAcquire(&sender->mutex);
		pid = sender->pid;
		replayed = sender->apply;
		reported_lag = sender->applyLag;
		SpinLockRelease(&sender->mutex);

		/* A backup or an archiver replays nothing. */
		if (XLogRecPtrIsInvalid(replayed) || replayed >= flushed || !serves_standby(pid))
			continue;
		if (replayed < lag->overdue || reported_lag > lag->limit_usecs)
			return true;
	}
	return false;
}
