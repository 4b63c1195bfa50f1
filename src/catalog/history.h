/*
 * history.h
 *	  What operators ask of our tables.
 */
#ifndef BATCH_HISTORY_H
#define BATCH_HISTORY_H

#include "datatype/timestamp.h"

#include "catalog/jobs.h"

/* How far a purge has come */
typedef struct Purge
{
	TimestampTz cutoff;
	List *jobs;	 /* the ids of those that are left */
	int64 after; /* an execution of the first */
	int64 purged;
} Purge;

extern Purge history_begin_purge(TimestampTz cutoff, int32 job_id, Oid owner);
extern void history_purge_some(Purge *purge);

extern List *history_non_identifying(int32 job_id);
extern void history_ensure_complete(int32 job_id, Jsonb *identity);
extern List *history_progress(int64 execution_id);
extern char *history_describe(int32 job_id, const char *schedule);
extern char *history_diagram(int32 job_id, int64 execution_id);

#endif
