/*
 * whereabouts.c
 *	  Tells this cluster from others, and its history from one that was rewound.
 *
 * The rules are in schema/33_failover.sql.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "fmgr.h"

#include "catalog/query.h"
#include "catalog/whereabouts.h"

PG_FUNCTION_INFO_V1(batch_this_system);
PG_FUNCTION_INFO_V1(batch_this_timeline);

/* A physical standby shares it. */
Datum
batch_this_system(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64((int64) GetSystemIdentifier());
}

/* A standby has none of its own yet. */
Datum
batch_this_timeline(PG_FUNCTION_ARGS)
{
	if (RecoveryInProgress())
		PG_RETURN_NULL();
	PG_RETURN_INT64(GetWALInsertionTimeLine());
}

/* Leaves only tasks that were queued here, and may run on this timeline. */
void
whereabouts_settle_tasks(void)
{
	(void) query_run("SELECT batch_catalog.settle_moved_tasks()", NULL);
}
