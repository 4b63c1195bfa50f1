/*
 * flow.h
 *	  The path of an execution through its steps.
 */
#ifndef BATCH_FLOW_H
#define BATCH_FLOW_H

#include "engine/job_run.h"

extern Outcome flow_run(JobRun *run, const char *only_step);
extern void flow_assist(JobRun *run, int first_step, Crew *crew);

#endif
