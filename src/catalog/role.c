/*
 * role.c
 *	  The only code that changes the current user.
 *
 * It becomes the extension's owner to reach the tables, and a job's owner to
 * evaluate what that role wrote, which must not run with the rights of a more
 * privileged caller.  Workers never need the second: they connect as the owner.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "catalog/query.h"
#include "catalog/role.h"

static SavedRole
change_user(Oid role, int restrictions)
{
	SavedRole saved = {.guc_level = NewGUCNestLevel()};

	GetUserIdAndSecContext(&saved.user, &saved.security_context);
	SetUserIdAndSecContext(role, saved.security_context | restrictions);
	return saved;
}

/*
 * Stays the current role, and role_restore() will undo what has been set since.  If the
 * session began as another, nothing that runs meanwhile can go back to that.
 */
SavedRole
role_keep(void)
{
	return change_user(GetUserId(),
					   GetUserId() != GetAuthenticatedUserId() ? SECURITY_LOCAL_USERID_CHANGE : 0);
}

/*
 * Becomes the role until role_restore(), or until the transaction or
 * subtransaction aborts.  Nothing that runs meanwhile can change the role, or
 * leave behind a setting, a temporary object or a deferred trigger.
 */
SavedRole
role_assume(Oid role)
{
	return change_user(role, SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
}

/*
 * The same, under a job's settings.  The caller's temporary objects go last in the
 * search_path, or a type of theirs could stand in for one that the owner named.
 */
SavedRole
role_assume_job_owner(Oid owner, List *settings)
{
	SavedRole saved = role_assume(owner);
	const char *path;

	role_apply_settings(settings, GUC_ACTION_SAVE);
	path = namespace_search_path + strspn(namespace_search_path, " \t\r\n");
	role_apply_settings(list_make1(psprintf("search_path=%s%spg_temp", path, path[0] ? ", " : "")),
						GUC_ACTION_SAVE);
	return saved;
}

void
role_restore(SavedRole saved)
{
	AtEOXact_GUC(false, saved.guc_level);
	SetUserIdAndSecContext(saved.user, saved.security_context);
}

/* Applies strings of the form name=value, with the current user's rights. */
void
role_apply_settings(List *settings, GucAction action)
{
	ListCell *cell;

	foreach(cell, settings)
	{
		const char *setting = lfirst(cell);
		const char *equals = strchr(setting, '=');
		char *name;

		if (equals == NULL)
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("invalid setting \"%s\"", setting),
					errhint("Write it as name=value, such as work_mem=256MB."));
		name = pnstrdup(setting, equals - setting);
		if (pg_strcasecmp(name, "role") == 0 || pg_strcasecmp(name, "session_authorization") == 0)
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("a job cannot set \"%s\"", name),
					errdetail("It runs as its owner."));
		(void) set_config_option(name, equals + 1, superuser() ? PGC_SUSET : PGC_USERSET,
								 PGC_S_SESSION, action, true, 0, false);
		pfree(name);
	}
}

/*
 * Returns a superuser's setting as it holds for the current user.  The session's value
 * may have been meant for its own role alone.  If that hides the server's, there is none.
 */
char *
role_own_setting(const char *name)
{
	if (GetUserId() == GetSessionUserId())
		return pstrdup(GetConfigOption(name, false, false));
	return row_text(
		QUERY_ROW("SELECT coalesce("
				  "    (SELECT substr(entry, length($1) + 2)"
				  "       FROM pg_db_role_setting, unnest(setconfig) entry"
				  "      WHERE setrole IN ($2, 0) AND setdatabase IN ($3, 0)"
				  "        AND starts_with(lower(entry), $1 || '=')"
				  "      ORDER BY setrole DESC, setdatabase DESC LIMIT 1),"
				  "    (SELECT setting FROM pg_settings"
				  "      WHERE name = $1 AND source IN ('configuration file', 'command line')),"
				  "    '') AS value",
				  arg_text(name), arg_oid(GetUserId()), arg_oid(MyDatabaseId)),
		"value");
}

/* A worker connects as the job's owner, which takes LOGIN and CONNECT. */
void
role_require_login(Oid role, const char *job)
{
	HeapTuple tuple = SearchSysCache1(AUTHOID, ObjectIdGetDatum(role));
	Form_pg_authid owner;

	if (!HeapTupleIsValid(tuple))
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("the owner of job \"%s\" has been dropped", job),
				errhint("Drop the job, and define it again as another role."));
	owner = (Form_pg_authid) GETSTRUCT(tuple);
	if (!owner->rolcanlogin ||
		!DatumGetBool(DirectFunctionCall3(has_database_privilege_id_id, ObjectIdGetDatum(role),
										  ObjectIdGetDatum(MyDatabaseId),
										  CStringGetTextDatum("CONNECT"))))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("role \"%s\" cannot run job \"%s\"", NameStr(owner->rolname), job),
				!owner->rolcanlogin ? errdetail("A job's owner needs the LOGIN attribute.") :
				errdetail("A job's owner needs the CONNECT privilege on the database."));
	ReleaseSysCache(tuple);
}
