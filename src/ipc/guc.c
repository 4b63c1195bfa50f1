/*
 * guc.c
 *	  Defines and checks the settings.
 */
#include "postgres.h"

#include "utils/guc.h"
#include "utils/varlena.h"

#include "ipc/guc.h"

/* With a chunk beside it, a record of this size still fits one allocation. */
#define RECORD_SIZE_CEILING (256 * 1024 * 1024)

int guc_max_workers = 4;
int guc_max_record_size = 64 * 1024 * 1024;
int guc_node_timeout = 30000;
int guc_history_retention = 0;
int guc_progress_interval = 5000;

/* Read through role_own_setting(), as the current user may not be the session's. */
static char *guc_read_directories;
static char *guc_write_directories;

static bool
check_directories(char **value, void **extra, GucSource source)
{
	List *directories;
	ListCell *cell;

	if (!SplitDirectoriesString(pstrdup(*value), ',', &directories))
	{
		GUC_check_errdetail("List syntax is invalid.");
		return false;
	}
	foreach(cell, directories)
	{
		if (!is_absolute_path((char *) lfirst(cell)))
		{
			GUC_check_errdetail("Directory \"%s\" is not an absolute path.", (char *) lfirst(cell));
			return false;
		}
	}
	return true;
}

void
guc_define_all(void)
{
	DefineCustomIntVariable("batch.max_workers",
							"Sets the maximum number of workers that run jobs.",
							"They count against max_worker_processes.", &guc_max_workers,
							guc_max_workers, 0, 1024, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("batch.max_record_size",
							"Sets the maximum size of one record of a file.", NULL,
							&guc_max_record_size, guc_max_record_size, 1024, RECORD_SIZE_CEILING,
							PGC_USERSET, GUC_UNIT_BYTE, NULL, NULL, NULL);
	DefineCustomIntVariable("batch.node_timeout", "Sets how long a node may take to answer.",
							"Its work may take any time.", &guc_node_timeout, guc_node_timeout, 500,
							PG_INT32_MAX, PGC_USERSET, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomStringVariable("batch.read_directories",
							   "Lists directories under which jobs may read files.",
							   "Roles with the privileges of pg_read_server_files need none.",
							   &guc_read_directories, "", PGC_SUSET, GUC_LIST_INPUT,
							   check_directories, NULL, NULL);
	DefineCustomStringVariable("batch.write_directories",
							   "Lists directories under which jobs may write files.",
							   "Roles with the privileges of pg_write_server_files need none.",
							   &guc_write_directories, "", PGC_SUSET, GUC_LIST_INPUT,
							   check_directories, NULL, NULL);
	DefineCustomIntVariable("batch.history_retention", "Sets how long finished history is kept.",
							"Zero keeps it until it is purged.", &guc_history_retention,
							guc_history_retention, 0, PG_INT32_MAX, PGC_SUSET, GUC_UNIT_S, NULL,
							NULL, NULL);
	DefineCustomIntVariable("batch.progress_interval",
							"Sets the time between notices of progress, while waiting for a job.",
							"Zero turns them off.", &guc_progress_interval, guc_progress_interval,
							0, PG_INT32_MAX, PGC_USERSET, GUC_UNIT_MS, NULL, NULL, NULL);
	MarkGUCPrefixReserved("batch");
}

/* The setting has passed check_directories(). */
List *
guc_split_directories(const char *setting)
{
	List *directories;

	(void) SplitDirectoriesString(pstrdup(setting), ',', &directories);
	return directories;
}
