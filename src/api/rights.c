/*
 * rights.c
 *	  Guards of the views, of the tables, and of the names that we give jobs.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/rel.h"

#include "api/rights.h"
#include "catalog/jobs.h"
#include "compat.h"

PG_FUNCTION_INFO_V1(batch_current_user_can_act_as);
PG_FUNCTION_INFO_V1(batch_refuse_other_writers);

/* For a name that the caller did not choose.  Another role could work it out, and take it first. */
void
rights_require_own_job(const char *name)
{
	int32 id = jobs_find(name, JOB_UNLOCKED, true);

	if (id != 0 && jobs_get(id)->owner != GetUserId())
		ereport(ERROR,
				errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("job \"%s\" already exists", name),
				errdetail("It belongs to another role."));
}

Datum
batch_current_user_can_act_as(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(member_can_set_role(GetUserId(), PG_GETARG_OID(0)));
}

Datum
batch_refuse_other_writers(PG_FUNCTION_ARGS)
{
	Relation table;

	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR,
				errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function was not called by trigger manager"));
	table = ((TriggerData *) fcinfo->context)->tg_relation;
	if (!has_privs_of_role(GetUserId(), table->rd_rel->relowner))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for table %s", RelationGetRelationName(table)),
				errdetail("Only the extension's owner may change its tables, whatever has been granted."));
	return PointerGetDatum(NULL);
}
