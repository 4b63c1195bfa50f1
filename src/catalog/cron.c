/*
 * cron.c
 *	  Reads and writes the table cron.job, if pg_cron is in this database.
 *
 * The entry there is the only record of a schedule, so what is done to it with
 * pg_cron's own functions holds.  It is found by its name and its user.
 */
#include "postgres.h"

#include "commands/extension.h"
#include "executor/spi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "catalog/cron.h"
#include "catalog/role.h"

#define DIGEST_LENGTH 12

/* An entry outlives its user's name, and must still go with its job. */
#define IS_ENTRY \
	"jobname = $1 AND database = current_database() AND" \
	" coalesce((SELECT oid FROM pg_roles WHERE rolname = username), $2) = $2"

bool
cron_exists(void)
{
	return OidIsValid(get_extension_oid("pg_cron", true));
}

/* pg_cron would cut a long name, and two jobs could then share an entry. */
char *
cron_entry_name(const char *job_name)
{
	char *name = psprintf("batch: %s", job_name);
	Datum digest;

	if (strlen(name) < NAMEDATALEN)
		return name;
	digest = DirectFunctionCall2(binary_encode,
								 DirectFunctionCall1(sha256_bytea, CStringGetTextDatum(name)),
								 CStringGetTextDatum("hex"));
	return psprintf("%.*s %.*s",
					pg_mbcliplen(name, (int) strlen(name), NAMEDATALEN - 2 - DIGEST_LENGTH), name,
					DIGEST_LENGTH, TextDatumGetCString(digest));
}

/*
 * Returns its schedule, time_zone and active, or NULL.  Before 1.5, pg_cron knows only
 * GMT; a cron.timezone is then a mere placeholder, which pg_settings leaves out.
 */
Jsonb *
cron_find(const char *job_name, Oid owner)
{
	Row *row;

	if (!cron_exists())
		return NULL;
	row = QUERY_ROW("SELECT jsonb_build_object("
					"           'schedule', schedule, 'active', active, 'time_zone', coalesce("
					"           (SELECT setting FROM pg_settings WHERE name = 'cron.timezone'),"
					"           'GMT')) AS entry"
					"  FROM cron.job WHERE " IS_ENTRY " ORDER BY jobid DESC",
					arg_text(cron_entry_name(job_name)), arg_oid(owner));
	return row != NULL ? row_jsonb(row, "entry") : NULL;
}

/* As the job's owner, whom pg_cron then connects as, and whose rights it checks. */
int64
cron_store(const Job *job, const char *schedule, const char *command, Jsonb *tick_arguments)
{
	Oid types[] = {TEXTOID, TEXTOID, TEXTOID};
	Datum values[] = {CStringGetTextDatum(cron_entry_name(job->name)),
					  CStringGetTextDatum(schedule), CStringGetTextDatum(command)};
	SavedRole saved = role_assume_job_owner(job->owner, list_make1("search_path=pg_catalog"));
	bool isnull;
	int64 id;

	SPI_connect();
	if (SPI_execute_with_args("SELECT cron.schedule($1, $2, $3)", lengthof(types), types, values,
							  NULL, false, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not call cron.schedule");
	id = DatumGetInt64(SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &isnull));
	SPI_finish();
	role_restore(saved);

	QUERY_ROW("SELECT cron.unschedule(jobid) FROM cron.job WHERE " IS_ENTRY " AND jobid <> $3",
			  arg_text(cron_entry_name(job->name)), arg_oid(job->owner), arg_int64(id));
	QUERY_ROW("UPDATE batch_catalog.job SET tick_arguments = $2 WHERE id = $1", arg_job(job->id),
			  arg_jsonb(tick_arguments));
	return id;
}

/* Returns false if there is none. */
bool
cron_remove(const Job *job)
{
	return cron_exists() &&
		   QUERY_ROW("SELECT cron.unschedule(jobid) FROM cron.job WHERE " IS_ENTRY,
					 arg_text(cron_entry_name(job->name)), arg_oid(job->owner)) != NULL;
}
