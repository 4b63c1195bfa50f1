/*
 * tasklet.c
 *	  The step that runs SQL statements, all in its one chunk.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "utils/timestamp.h"

#include "engine/step_kinds.h"
#include "engine/tolerate.h"
#include "exec/statement.h"
#include "value/json.h"

typedef struct Tasklet
{
	StepBody base;
	List *statements;
} Tasklet;

static void
analyze(void *statement)
{
	(void) statement_analyze(statement);
}

static void
check_tasklet(StepBody *body, bool follows_tasklet)
{
	ListCell *cell;

	foreach(cell, ((Tasklet *) body)->statements)
	{
		statement_check_parameter_names(lfirst(cell));
		(void) tolerate_missing(analyze, lfirst(cell),
								follows_tasklet || foreach_current_index(cell) > 0);
	}
}

/* Each statement is planned only when its turn comes, as it may need the last one's work. */
static bool
run_tasklet(StepBody *body, StepRun *run)
{
	TimestampTz start = GetCurrentTimestamp();
	ListCell *cell;

	foreach(cell, ((Tasklet *) body)->statements)
		(void) statement_run(lfirst(cell), &(StatementCall){0});
	AfterTriggerFireDeferred();
	run->record.usecs[PHASE_PROCESS] += GetCurrentTimestamp() - start;
	run->record.commit_count++;
	return true;
}

StepBody *
tasklet_create(Jsonb *definition, const Bindings *bindings)
{
	Tasklet *tasklet = palloc(sizeof(Tasklet));
	char *command = json_get_text(definition, "command");

	if (command == NULL)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("command must not be null"));
	tasklet->base = (StepBody){.check = check_tasklet, .run_chunk = run_tasklet};
	tasklet->statements = statement_parse_all(command, "tasklet", bindings);
	return &tasklet->base;
}
