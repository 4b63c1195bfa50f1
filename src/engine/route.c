/*
 * route.c
 *	  Reads a job's order of steps, its branches and its transitions.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "utils/builtins.h"

#include "engine/route.h"

static const char *
branch_of(const Job *job, int step)
{
	return step >= 0 && step < list_length(job->steps) ?
			   ((StoredStep *) list_nth(job->steps, step))->branch :
			   NULL;
}

/* Returns the step after the split, or NO_STEP. */
int
route_split_end(const Job *job, int step)
{
	while (branch_of(job, step) != NULL)
		step++;
	return step < list_length(job->steps) ? step : NO_STEP;
}

static bool
share_branch(const Job *job, int a, int b)
{
	return branch_of(job, a) != NULL && branch_of(job, b) != NULL &&
		   route_split_end(job, a) == route_split_end(job, b) &&
		   strcmp(branch_of(job, a), branch_of(job, b)) == 0;
}

/* Returns the first step of each. */
List *
route_branches(const Job *job, int first_of_split)
{
	List *firsts = NIL;

	for (int step = first_of_split; branch_of(job, step) != NULL; step++)
	{
		int first = first_of_split;

		while (!share_branch(job, first, step))
			first++;
		if (first == step)
			firsts = lappend_int(firsts, step);
	}
	return firsts;
}

/* Within a branch, that is the branch's next step. */
int
route_next_in_order(const Job *job, int step)
{
	int next = step + 1;

	if (branch_of(job, step) == NULL)
		return next < list_length(job->steps) ? next : NO_STEP;
	while (branch_of(job, next) != NULL && !share_branch(job, step, next))
		next++;
	return branch_of(job, next) != NULL ? next : NO_STEP;
}

static bool
matches(const char *pattern, const char *exit_code)
{
	StringInfo like = makeStringInfo();

	for (; *pattern != '\0'; pattern++)
	{
		if (strchr("%_\\", *pattern) != NULL)
			appendStringInfoChar(like, '\\');
		appendStringInfoChar(like, *pattern == '*' ? '%' : *pattern == '?' ? '_' : *pattern);
	}
	return DatumGetBool(DirectFunctionCall2Coll(textlike, C_COLLATION_OID,
												CStringGetTextDatum(exit_code),
												CStringGetTextDatum(like->data)));
}

static bool
starts_with_failed(const char *text)
{
	return strncmp(text, "FAILED", strlen("FAILED")) == 0;
}

/* A failure is routed only on purpose.  Returns NULL if none matches. */
const Transition *
route_match(const StoredStep *step, const char *exit_code)
{
	ListCell *cell;

	foreach(cell, step->transitions)
	{
		Transition *transition = lfirst(cell);

		if ((!starts_with_failed(exit_code) || starts_with_failed(transition->on_exit)) &&
			matches(transition->on_exit, exit_code))
			return transition;
	}
	return NULL;
}

void
route_check(const Job *job, int step, const Transition *transition)
{
	int next = transition->next_step != NULL ? jobs_step_index(job, transition->next_step, false) :
											   NO_STEP;

	if (next == NO_STEP || share_branch(job, step, next))
		return;
	if (branch_of(job, step) != NULL ||
		(branch_of(job, next) != NULL && branch_of(job, next - 1) != NULL))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				errmsg("a transition cannot lead from step \"%s\" to step \"%s\"", ((StoredStep *) list_nth(job->steps, step))->name, transition->next_step),
				errdetail("It cannot leave a branch, and it enters parallel branches only at the first of their steps."));
}
