/*
 * contexts.h
 *	  What a job's own SQL stores with its executions, and what its listeners see of them.
 */
#ifndef BATCH_CONTEXTS_H
#define BATCH_CONTEXTS_H

#include "catalog/query.h"

typedef enum ContextScope
{
	SCOPE_STEP,
	SCOPE_JOB,
} ContextScope;

/* The id is that of a step execution or a job execution, as the scope says. */
extern Jsonb *contexts_get(ContextScope scope, int64 id);
extern void contexts_update(ContextScope scope, int64 id, Jsonb *changes);
extern void contexts_choose_exit_code(int64 step_execution_id, const char *code);

extern Oid contexts_view(ContextScope scope);
extern Jsonb *contexts_view_row(ContextScope scope, int64 id);
extern Jsonb *contexts_skipped_item(int64 id);

#endif
