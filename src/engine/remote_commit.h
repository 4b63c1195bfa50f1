/*
 * remote_commit.h
 *	  What a chunk must do because other servers commit with it.
 */
#ifndef BATCH_REMOTE_COMMIT_H
#define BATCH_REMOTE_COMMIT_H

#include "engine/step.h"

typedef struct RemoteCommit
{
	bool is_sure; /* that none of the step's chunks is in doubt */

	/* Of the current attempt */
	bool is_recorded;
	bool has_one_server;
} RemoteCommit;

/* First and last in a chunk's transaction */
extern void remote_commit_begin(RemoteCommit *commit, const StepRun *run);
extern void remote_commit_prepare(RemoteCommit *commit, const StepRun *run);

extern bool remote_commit_has_writes(void);

/* After it.  Returns NULL, or the error that must end the step. */
extern ErrorData *remote_commit_end(RemoteCommit *commit, const StepRun *run,
									const ErrorData *error);

#endif
