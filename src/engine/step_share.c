/*
 * step_share.c
 *	  Runs the chunk loop in turns with other workers.
 *
 * They share only the middle of a step.  The leader has committed the first chunk
 * alone, so a small step needs no helper; and once all has been cut and committed,
 * it goes on alone, so only it meets the end of the input.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "engine/attempt.h"
#include "engine/step_share.h"
#include "ipc/turns.h"
#include "value/json.h"

/* Only the head can fail, so the crew gets one error at most. */
static void
take_turns(StepLoop *loop, Crew *crew)
{
	ErrorData *error = NULL;

	throttle_share(loop->run.throttle, crew_pace(crew));
	loop->is_in_turns = true;
	while (error == NULL && !turns_are_over() && !(loop->is_helper && crew_spares_me(crew)))
	{
		error = step_loop_pause(loop);
		if (error == NULL && throttle_holds(loop->run.throttle))
			continue;
		if (error != NULL || !turn_take())
			break;
		loop->run.is_speculating = true;
		while (error == NULL && turn_is_taken())
			error = step_loop_chunk(loop);
	}
	loop->is_in_turns = false;
	throttle_share(loop->run.throttle, NULL);

	if (error != NULL && !attempt_ended_by_stop(error) && !loop->was_overtaken)
		crew_report_error(crew, 0, json_from_error(error));
	if (error != NULL)
		turn_give_up();
	attempt_spread_stop();
}

/* After a committed chunk.  Does nothing if the step cannot be shared from there. */
ErrorData *
step_share_lead(StepLoop *loop)
{
	StepRun *run = &loop->run;
	StringInfo place;
	JsonbParseState *assignment;
	Jsonb *error;

	if (loop->has_shared || loop->body->begin_sharing == NULL)
		return NULL;
	MemoryContextSwitchTo(loop->error_context);
	place = makeStringInfo();
	loop->has_shared = loop->body->begin_sharing(loop->body, place);
	MemoryContextSwitchTo(MemoryContextGetParent(loop->error_context));
	if (!loop->has_shared)
		return NULL;

	assignment = job_run_begin_assignment(run->job_run, CREW_CHUNKS, run->step);
	json_add_int64(assignment, "step_execution", loop->committed.id);
	loop->crew = crew_create(json_end(assignment), turns_size());
	turns_join(crew_space(loop->crew), place);
	crew_set_size(loop->crew, run->workers);

	take_turns(loop, loop->crew);
	error = crew_await(loop->crew, attempt_spread_stop);
	loop->body->end_sharing(loop->body);
	turns_leave();
	crew_disband(loop->crew);
	loop->crew = NULL;
	loop->was_overtaken = false;
	return error != NULL ? json_to_error(error) : NULL;
}

void
step_share_assist(JobRun *job_run, int index, Crew *crew)
{
	const StoredStep *step = list_nth(job_run->job->steps, index);
	StepStart start = {step, {step->name}, job_run->bindings};
	StepRecord record = {json_get_int64(crew_assignment(crew), "step_execution")};
	StepLoop loop;

	attempt_begin_bookkeeping();
	steps_load_checkpoint(&record);
	attempt_commit_bookkeeping(COMMIT_LAZILY);

	step_loop_init(&loop, job_run, &start, record);
	loop.is_helper = true;
	if (step_loop_open(&loop) != NULL)
		return;
	turns_join(crew_space(crew), NULL);
	take_turns(&loop, crew);
	turns_leave();
}
