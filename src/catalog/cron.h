/*
 * cron.h
 *	  Jobs' entries in pg_cron.
 */
#ifndef BATCH_CRON_H
#define BATCH_CRON_H

#include "catalog/jobs.h"

extern bool cron_exists(void);
extern char *cron_entry_name(const char *job_name);
extern Jsonb *cron_find(const char *job_name, Oid owner);
extern int64 cron_store(const Job *job, const char *schedule, const char *command,
						Jsonb *tick_arguments);
extern bool cron_remove(const Job *job);

#endif
