/*
 * context.h
 *	  The values that a job stores for itself, and a step's chosen exit code.
 */
#ifndef BATCH_CONTEXT_H
#define BATCH_CONTEXT_H

#include "catalog/contexts.h"

/* Says whose they are.  Either id is 0 outside a job or a step. */
extern void context_enter(int64 execution_id, int64 step_execution_id);

extern void context_set(ContextScope scope, const char *key, Datum value, bool isnull, Oid type);
extern void context_set_exit_code(const char *code);
extern char *context_get(const char *key);

extern void context_choose_input(bool is_choosing);
extern Jsonb *context_inputs(void);
extern void context_require_inputs(Jsonb *inputs);

extern bool context_is_stale(void);
extern bool context_save(void);

#endif
