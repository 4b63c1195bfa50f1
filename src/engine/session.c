/*
 * session.c
 *	  Gives each step the same start, whichever steps ran before it.
 *
 * A restart begins a step in a new process.  If the step could see what an
 * earlier one had left in the session, a crash would change its result.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/prepare.h"
#include "commands/sequence.h"
#include "mb/pg_wchar.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "utils/portal.h"
#include "utils/snapmgr.h"

#include "catalog/role.h"
#include "engine/attempt.h"
#include "engine/session.h"

const Execution *session_execution;

/* As DISCARD ALL, but for the plans */
static void
discard_all(void)
{
	PortalHashTableDeleteAll();
	SetPGVariable("session_authorization", NIL, false);
	ResetAllOptions();
	SetConfigOption("role", "none", PGC_USERSET, PGC_S_SESSION);
	DropAllPreparedStatements();
	LockReleaseAll(USER_LOCKMETHOD, true);
	ResetSequenceCaches();
	PushActiveSnapshot(GetTransactionSnapshot());
	ResetTempTableNamespace();
	PopActiveSnapshot();

	/* Whoever looks for a deadlock first is its victim, and a chunk is cheap to retry. */
	SetConfigOption("deadlock_timeout", psprintf("%d", DeadlockTimeout / 2 + 1), PGC_SUSET,
					PGC_S_SESSION);
}

/* It takes a transaction, and lasts if that commits.  A test keeps its caller's session. */
void
session_reset(List *settings)
{
	if (!attempt_is_test())
		discard_all();
	role_apply_settings(settings, GUC_ACTION_SET);

	/* Notices are converted for the real client when they are raised again. */
	if (!attempt_is_test())
		SetConfigOption("client_encoding", GetDatabaseEncodingName(), PGC_USERSET, PGC_S_SESSION);

	/* exec/own_writes.c depends on it. */
	SetConfigOption("track_counts", "on", PGC_SUSET, PGC_S_SESSION);
}
