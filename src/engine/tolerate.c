/*
 * tolerate.c
 *	  Turns the errors that an earlier step could mend into warnings.
 */
#include "postgres.h"

#include "engine/tolerate.h"
#include "exec/subxact.h"

/*
 * Runs the check and keeps none of its locks.  Returns false, after a warning, if
 * it failed for want of a table, function, type or schema; or of a column, if
 * SQL runs before it that could add one.
 */
bool
tolerate_missing(void (*check)(void *), void *argument, bool columns_too)
{
	ErrorData *error = subxact_try(check, argument, SUBXACT_DISCARD);
	int code;

	if (error == NULL)
		return true;
	code = error->sqlerrcode;
	if (code != ERRCODE_UNDEFINED_TABLE && code != ERRCODE_UNDEFINED_FUNCTION &&
		code != ERRCODE_UNDEFINED_OBJECT && code != ERRCODE_UNDEFINED_SCHEMA &&
		!(code == ERRCODE_UNDEFINED_COLUMN && columns_too))
		ReThrowError(error);

	ereport(WARNING,
			errcode(code),
			errmsg_internal("%s", error->message),
			errdetail("The step will fail unless that has changed by the time it runs."),
			code == ERRCODE_UNDEFINED_COLUMN && error->hint != NULL ? errhint("%s", error->hint) : 0,
			error->internalquery != NULL ? internalerrquery(error->internalquery) : 0,
			error->internalquery != NULL ? internalerrposition(error->internalpos) : 0);
	return false;
}

static void
analyze(void *statement)
{
	(void) statement_analyze(statement);
}

void
tolerate_statement(Statement *statement, bool columns_too)
{
	statement_check_parameter_names(statement);
	(void) tolerate_missing(analyze, statement, columns_too);
}
