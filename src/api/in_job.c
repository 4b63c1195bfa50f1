/*
 * in_job.c
 *	  The functions that a job's own SQL calls, and the one that the views do.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"

#include "api/api.h"
#include "compat.h"
#include "engine/session.h"
#include "errors.h"

PG_FUNCTION_INFO_V1(batch_reject);
PG_FUNCTION_INFO_V1(batch_parameters);
PG_FUNCTION_INFO_V1(batch_execution_id);
PG_FUNCTION_INFO_V1(batch_current_user_can_act_as);

/* Not strict: a null reason or value must not turn a rejection into a null. */
Datum
batch_reject(PG_FUNCTION_ARGS)
{
	ereport(ERROR,
			errcode(ERRCODE_BATCH_REJECTED),
			errmsg_internal("%s", PG_ARGISNULL(0) ? "rejected" : text_to_cstring(PG_GETARG_TEXT_PP(0))));
}

Datum
batch_parameters(PG_FUNCTION_ARGS)
{
	if (session_execution == NULL)
		PG_RETURN_NULL();
	PG_RETURN_JSONB_P(DatumGetJsonbPCopy(JsonbPGetDatum(session_execution->parameters)));
}

Datum
batch_execution_id(PG_FUNCTION_ARGS)
{
	if (session_execution == NULL)
		PG_RETURN_NULL();
	PG_RETURN_INT64(session_execution->id);
}

Datum
batch_current_user_can_act_as(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(member_can_set_role(GetUserId(), PG_GETARG_OID(0)));
}
