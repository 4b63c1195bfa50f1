/*
 * listeners.h
 *	  A job's own SQL for the events in its life.
 */
#ifndef BATCH_LISTENERS_H
#define BATCH_LISTENERS_H

#include "catalog/jobs.h"
#include "exec/statement.h"

/* Those of the phases are in the order of Phase. */
typedef enum Event
{
	EVENT_BEFORE_JOB,
	EVENT_AFTER_JOB,
	EVENT_BEFORE_STEP,
	EVENT_AFTER_STEP,
	EVENT_CHUNK_ERROR,
	EVENT_RETRY,
	EVENT_BEFORE_READ,

	/* These have items */
	EVENT_BEFORE_PROCESS,
	EVENT_BEFORE_WRITE,
	EVENT_AFTER_READ,
	EVENT_AFTER_PROCESS,
	EVENT_AFTER_WRITE,
	EVENT_READ_ERROR,
	EVENT_PROCESS_ERROR,
	EVENT_WRITE_ERROR,
	EVENT_SKIP,
	EVENT_BEFORE_CHUNK,
	EVENT_AFTER_CHUNK,
} Event;

#define EVENT_COUNT (EVENT_AFTER_CHUNK + 1)

/* Any of it may be left out. */
typedef struct EventDetail
{
	ItemRange *items;
	const ErrorData *error;
	int64 skipped_item_id;
} EventDetail;

typedef struct Listeners
{
	List *statements[EVENT_COUNT];

	/* Private */
	int64 id;
	Bindings *bindings;
	TupleDesc shapes[EVENT_COUNT];
} Listeners;

/* For an execution of the step or, with no step, of the job.  Returns NULL if there are none. */
extern Listeners *listeners_create(const Job *job, const char *step, int64 id,
								   const Bindings *bindings);
extern void listeners_check(const Job *job, const Listener *listener, const Bindings *bindings);
extern void listeners_forget_shapes(Listeners *listeners);
extern void listeners_run(Listeners *listeners, Event event, EventDetail detail);
extern ErrorData *listeners_run_apart(Listeners *listeners, Event event, EventDetail detail);
extern void listeners_warn(const ErrorData *error);

/* True from a listener's error until someone resets it */
extern bool listeners_have_failed;

static inline bool
listeners_hear(const Listeners *listeners, Event event)
{
	return unlikely(listeners != NULL) && listeners->statements[event] != NIL;
}

static inline void
listeners_fire(Listeners *listeners, Event event, EventDetail detail)
{
	if (listeners_hear(listeners, event))
		listeners_run(listeners, event, detail);
}

#endif
