/*
 * step_share.h
 *	  Has several workers commit the chunks of one step execution.
 */
#ifndef BATCH_STEP_SHARE_H
#define BATCH_STEP_SHARE_H

#include "engine/step_loop.h"

extern ErrorData *step_share_lead(StepLoop *loop);
extern void step_share_assist(JobRun *job_run, int index, Crew *crew);

#endif
