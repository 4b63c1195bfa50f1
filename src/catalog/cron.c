/*
 * cron.c
 *	  Reads and writes the table cron.job, if pg_cron is in this database.
 *
 * The entry there is the only record of a schedule, so what is done to it with
 * pg_cron's own functions holds.  It is found by its name and its user.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_extension.h"
#include "commands/dbcommands.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "catalog/cron.h"
#include "catalog/role.h"
#include "ipc/on_commit.h"

#define DIGEST_LENGTH 12

/* An entry outlives its user's name, and must still go with its job. */
#define IS_ENTRY \
	"jobname = $1 AND database = current_database() AND" \
	" coalesce((SELECT oid FROM pg_roles WHERE rolname = username), $2) = $2"

/* Of job j, while no role has the name under which its entry c was made */
#define IS_STRANDED \
	"c.username = j.tick_user AND c.command = j.tick_command AND c.database = current_database()" \
	" AND c.username NOT IN (SELECT rolname FROM pg_roles)"

static object_access_hook_type next_access_hook;

const char *
cron_database(void)
{
	const char *database = GetConfigOption("cron.database_name", true, false);

	return database != NULL &&
				   !(GetConfigOptionFlags("cron.database_name", false) & GUC_CUSTOM_PLACEHOLDER) ?
			   database :
			   NULL;
}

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

/* Runs a SELECT of one bigint, with text arguments, as that role. */
static int64
call_as(Oid role, const char *query, int count, Datum *texts)
{
	Oid types[] = {TEXTOID, TEXTOID, TEXTOID};
	SavedRole saved = role_assume_job_owner(role, list_make1("search_path=pg_catalog"));
	bool isnull;
	int64 result;

	Assert(count <= (int) lengthof(types));
	SPI_connect();
	if (SPI_execute_with_args(query, count, types, texts, NULL, false, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not run \"%s\"", query);
	result = DatumGetInt64(SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &isnull));
	SPI_finish();
	role_restore(saved);
	return result;
}

/* As the job's owner, whom pg_cron then connects as, and whose rights it checks. */
int64
cron_store(const Job *job, const char *schedule, const char *command, Jsonb *tick_arguments)
{
	Datum values[] = {CStringGetTextDatum(cron_entry_name(job->name)),
					  CStringGetTextDatum(schedule), CStringGetTextDatum(command)};
	int64 id = call_as(job->owner, "SELECT cron.schedule($1, $2, $3)", lengthof(values), values);

	QUERY_ROW("SELECT cron.unschedule(jobid) FROM cron.job WHERE " IS_ENTRY " AND jobid <> $3",
			  arg_text(cron_entry_name(job->name)), arg_oid(job->owner), arg_int64(id));

	/* Before 1.6.3, an entry that is changed keeps the name of a database that has been renamed. */
	QUERY_ROW("WITH entry AS (UPDATE cron.job SET database = current_database() WHERE jobid = $3"
			  "               RETURNING username, command)"
			  "UPDATE batch_catalog.job SET tick_arguments = $2, tick_user = username,"
			  "                             tick_command = command"
			  "  FROM entry WHERE id = $1",
			  arg_job(job->id), arg_jsonb(tick_arguments), arg_int64(id));
	return id;
}

/* Returns false if there is none.  That must not take pg_cron's library, which may be gone. */
bool
cron_remove(const Job *job)
{
	return cron_find(job->name, job->owner) != NULL &&
		   QUERY_ROW("SELECT cron.unschedule(jobid) FROM cron.job WHERE " IS_ENTRY,
					 arg_text(cron_entry_name(job->name)), arg_oid(job->owner)) != NULL;
}

/*
 * An entry names its user.  While one names no role, pg_cron's scheduler dies as it starts,
 * and nobody's entries run.  So ours take their owner's new name, or go with the owner.
 */
void
cron_follow_roles(void)
{
	if (!cron_exists() || query_run("SELECT true FROM cron.job"
									" WHERE username NOT IN (SELECT rolname FROM pg_roles) LIMIT 1",
									NULL) == NIL)
		return;
	(void) query_run("WITH moved AS ("
					 "    UPDATE cron.job c SET username = r.rolname"
					 "      FROM batch_catalog.job j JOIN pg_roles r ON r.oid = j.owner"
					 "     WHERE " IS_STRANDED "       AND NOT EXISTS (SELECT FROM cron.job"
					 "                        WHERE jobname = c.jobname AND username = r.rolname)"
					 "    RETURNING j.id, c.username)"
					 "UPDATE batch_catalog.job SET tick_user = username"
					 "  FROM moved WHERE job.id = moved.id",
					 NULL);
	(void) query_run("DELETE FROM cron.job c USING batch_catalog.job j WHERE " IS_STRANDED, NULL);
}

/*
 * They would fail at each tick, and then run whatever job is next given their name.
 * Our tables have been dropped by now, so this is the work of the current user.
 */
static void
remove_all_entries(void)
{
	(void) call_as(GetUserId(),
				   "SELECT count(cron.unschedule(jobid)) FROM cron.job"
				   " WHERE database = current_database() AND starts_with(jobname, 'batch: ')"
				   "   AND starts_with(command, '" CRON_TICK "')",
				   0, NULL);
}

/* A role can be dropped or renamed from any database, so a dispatcher has to follow it. */
static void
notice_change(ObjectAccessType access, Oid catalog, Oid object, int column, void *argument)
{
	if (next_access_hook)
		next_access_hook(access, catalog, object, column, argument);
	if ((catalog != AuthIdRelationId && catalog != ExtensionRelationId) || cron_database() == NULL)
		return;
	if (catalog == AuthIdRelationId && (access == OAT_DROP || access == OAT_POST_ALTER))
		on_commit_visit(get_database_oid(cron_database(), true));
	else if (catalog == ExtensionRelationId && access == OAT_DROP &&
			 object == get_extension_oid("batch", true) && cron_exists())
		remove_all_entries();
}

void
cron_preload(void)
{
	next_access_hook = object_access_hook;
	object_access_hook = notice_change;
}
