/*
 * statement.h
 *	  One SQL statement of a job, with its bindings and cached plans.
 */
#ifndef BATCH_STATEMENT_H
#define BATCH_STATEMENT_H

#include "executor/execdesc.h"

#include "exec/bindings.h"
#include "exec/chunk.h"

typedef struct Statement Statement;

/* Called after ExecutorStart(), to take over nodes of the plan */
typedef void (*PlanHook)(QueryDesc *query, void *argument);

/* Called for each row of the result */
typedef void (*RowHook)(TupleTableSlot *row, void *argument);

typedef struct StatementCall
{
	ItemRange *range; /* NULL if there are no items */
	PlanHook on_plan;
	RowHook on_row;
	void *argument;
} StatementCall;

/*
 * These check the syntax only.  A statement lives as long as the current memory
 * context.  The role, such as "processor", names the text in errors.
 */
extern List *statement_parse_all(const char *text, const char *role, const Bindings *bindings);
extern Statement *statement_parse_select(const char *text, const char *role,
										 const Bindings *bindings);
extern Statement *statement_parse_check(const char *text, const Bindings *bindings);
extern Statement *statement_parse_own(const char *text, const Bindings *bindings);

extern Node *statement_tree(const Statement *statement);
extern void statement_set_items(Statement *statement, TupleDesc desc);
extern void statement_check_parameter_names(const Statement *statement);
extern Query *statement_analyze(Statement *statement);
extern uint64 statement_run(Statement *statement, const StatementCall *call);

#endif
