/*
 * attempt.h
 *	  The transactions of a worker.
 */
#ifndef BATCH_ATTEMPT_H
#define BATCH_ATTEMPT_H

#include "datatype/timestamp.h"

typedef enum Durability
{
	COMMIT_DURABLY, /* flushed, whatever synchronous_commit says */
	COMMIT_LAZILY,	/* a crash may lose it, with all that came after */
} Durability;

extern ErrorData *attempt_run(void (*body)(void *), void *argument);
extern void attempt_commit_so_far(void);
extern void attempt_sleep(long milliseconds);

extern void attempt_begin_bookkeeping(void);
extern void attempt_commit_bookkeeping(Durability durability);

extern void attempt_handle_cancel(SIGNAL_ARGS);
extern bool attempt_stop_requested(void);
extern void attempt_set_deadline(TimestampTz deadline);
extern bool attempt_is_past_deadline(void);

#endif
