/*
 * guc.h
 *	  The server settings whose names start with "batch."
 */
#ifndef BATCH_GUC_H
#define BATCH_GUC_H

#include "nodes/pg_list.h"

extern int guc_max_workers;
extern int guc_max_record_size;
extern int guc_node_timeout;
extern int guc_history_retention;
extern int guc_progress_interval;

extern void guc_define_all(void);
extern List *guc_split_directories(const char *setting);

#endif
