/*
 * rights.c
 *	  The functions with which the views and the tables guard themselves.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/rel.h"

#include "compat.h"

PG_FUNCTION_INFO_V1(batch_current_user_can_act_as);
PG_FUNCTION_INFO_V1(batch_refuse_other_writers);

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
