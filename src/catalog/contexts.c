/*
 * contexts.c
 *	  Reads and writes the context of executions, and reads their rows in the views.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "utils/lsyscache.h"

#include "catalog/contexts.h"

Jsonb *
contexts_get(ContextScope scope, int64 id)
{
	return row_jsonb(
		QUERY_ROW(scope == SCOPE_STEP ?
					  "SELECT context FROM batch_catalog.step_execution WHERE id = $1" :
					  "SELECT context FROM batch_catalog.job_execution WHERE id = $1",
				  arg_int64(id)),
		"context");
}

#define UPDATE_CONTEXT(table) \
	"UPDATE batch_catalog." table " SET context = (context || $2)" \
	"       - ARRAY(SELECT key FROM jsonb_each($2) WHERE value = 'null')" \
	" WHERE id = $1"

/* A null removes its key. */
void
contexts_update(ContextScope scope, int64 id, Jsonb *changes)
{
	QUERY_ROW(scope == SCOPE_STEP ? UPDATE_CONTEXT("step_execution") :
									UPDATE_CONTEXT("job_execution"),
			  arg_int64(id), arg_jsonb(changes));
}

/* after_step may choose it once the step has completed. */
void
contexts_choose_exit_code(int64 step_execution_id, const char *code)
{
	QUERY_ROW("UPDATE batch_catalog.step_execution"
			  "   SET chosen_exit_code = CASE WHEN status IN ('STARTED', 'COMPLETED') THEN $2 END,"
			  "       exit_code = CASE status WHEN 'COMPLETED' THEN $2 ELSE exit_code END"
			  " WHERE id = $1",
			  arg_int64(step_execution_id), arg_text(code));
}

Oid
contexts_view(ContextScope scope)
{
	return get_relname_relid(scope == SCOPE_STEP ? "step_execution" : "job_execution",
							 get_namespace_oid("batch", false));
}

Jsonb *
contexts_view_row(ContextScope scope, int64 id)
{
	return row_jsonb(
		QUERY_ROW(
			scope == SCOPE_STEP ?
				"SELECT to_jsonb(v) AS row FROM batch.step_execution v WHERE step_execution_id = $1" :
				"SELECT to_jsonb(v) AS row FROM batch.job_execution v WHERE job_execution_id = $1",
			arg_int64(id)),
		"row");
}

Jsonb *
contexts_skipped_item(int64 id)
{
	return row_jsonb(QUERY_ROW("SELECT to_jsonb(k) AS row"
							   "  FROM (SELECT phase, source, line, raw, item, column_name"
							   "          FROM batch_catalog.skipped_item WHERE id = $1) k",
							   arg_int64(id)),
					 "row");
}
