/*
 * replay.h
 *	  The path of an execution that replays skipped items.
 */
#ifndef BATCH_REPLAY_H
#define BATCH_REPLAY_H

#include "engine/job_run.h"

extern Outcome replay_run(JobRun *run);

#endif
