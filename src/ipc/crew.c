/*
 * crew.c
 *	  The shared memory of a crew, and the coming and going of its helpers.
 *
 * The leader does the work itself, and a helper only takes some of it.  So nothing
 * ever waits for a slot: helpers are asked for when slots are free, and leave when
 * a queued job needs one.  What they do is in the tables; here is only who does what.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/condition_variable.h"
#include "storage/spin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "compat.h"
#include "ipc/crew.h"
#include "ipc/slots.h"
#include "value/json.h"

/* A helper that cannot start must not be asked for in a tight loop. */
#define RECRUIT_INTERVAL_MS 250

#define POLL_MS 20
#define MAX_ERROR_SIZE 65536

typedef struct CrewShared
{
	slock_t mutex;
	ConditionVariable left;
	int size;	 /* workers wanted, with the leader */
	int helpers; /* that have joined, and not left */
	int leaving;
	bool is_closed;
	int units; /* if the work comes in a known number */
	int next_unit;
	pg_atomic_uint64 pace;
	Size space_offset;

	/* The error that comes first in the order of the work */
	int64 error_order;
	char error[MAX_ERROR_SIZE];

	char assignment[FLEXIBLE_ARRAY_MEMBER];
} CrewShared;

struct Crew
{
	CrewShared *shared;
	dsm_segment *segment; /* NULL if the leader must work alone */
	bool is_leaving;
	TimestampTz next_recruitment;
	Crew *outer; /* that this process leads too */
};

static Crew *innermost;

static int
close_and_count(CrewShared *shared)
{
	int helpers;

	SpinLockAcquire(&shared->mutex);
	shared->is_closed = true;
	helpers = shared->helpers;
	SpinLockRelease(&shared->mutex);
	return helpers;
}

static void
await_helpers(CrewShared *shared, void (*while_waiting)(void))
{
	while (close_and_count(shared) > 0)
	{
		while_waiting();
		(void) ConditionVariableTimedSleep(&shared->left, POLL_MS, PG_WAIT_EXTENSION);
	}
	ConditionVariableCancelSleep();
}

static void
do_nothing(void)
{
}

/*
 * The execution is about to be declared dead, and no fence would keep a helper from the
 * files of the next one.  So they must have left first; we hold no lock by now.
 * This also ends any sleep on a condition variable in the segment, which core
 * would do only after unmapping it.
 */
static void
leader_died(dsm_segment *segment, Datum argument)
{
	slots_dismiss(dsm_segment_handle(segment));
	if (my_slot->outcome == OUTCOME_TERMINATED)
		slots_signal_termination(my_slot->execution_id);
	else
		slots_signal_stop(my_slot->execution_id, true);
	await_helpers(dsm_segment_address(segment), do_nothing);
}

/* The space is zeroed.  Must be called outside a transaction, unless there are no workers. */
Crew *
crew_create(Jsonb *assignment, Size space)
{
	Crew *crew = palloc0(sizeof(Crew));
	Size offset = MAXALIGN(offsetof(CrewShared, assignment) + VARSIZE(assignment));
	CrewShared *shared;

	if (my_slot != NULL)
		crew->segment = dsm_create(offset + space, DSM_CREATE_NULL_IF_MAXSEGMENTS);
	crew->shared = shared = crew->segment != NULL ? dsm_segment_address(crew->segment) :
													palloc(offset + space);
	memset(shared, 0, offsetof(CrewShared, error));
	memset((char *) shared + offset, 0, space);
	SpinLockInit(&shared->mutex);
	ConditionVariableInit(&shared->left);
	pg_atomic_init_u64(&shared->pace, 0);
	shared->size = 1;
	shared->units = PG_INT32_MAX;
	shared->space_offset = offset;
	shared->error_order = PG_INT64_MAX;
	memcpy(shared->assignment, assignment, VARSIZE(assignment));

	if (crew->segment != NULL)
	{
		on_dsm_detach(crew->segment, leader_died, 0);
		crew->outer = innermost;
		innermost = crew;
	}
	return crew;
}

void
crew_set_size(Crew *crew, int workers)
{
	if (workers != crew->shared->size)
		crew->next_recruitment = 0;
	crew->shared->size = workers;
}

void
crew_set_units(Crew *crew, int count)
{
	crew->shared->units = count;
}

/* Asks for the helpers that are missing, in all the crews that this process leads. */
void
crew_recruit(void)
{
	for (Crew *crew = innermost; crew != NULL; crew = crew->outer)
	{
		CrewShared *shared = crew->shared;
		int wanted = Min(shared->size - 1,
						 shared->helpers + Min(shared->units - shared->next_unit, shared->size));

		if (shared->is_closed || shared->helpers >= wanted ||
			GetCurrentTimestamp() < crew->next_recruitment)
			continue;
		slots_recruit(dsm_segment_handle(crew->segment), wanted);
		crew->next_recruitment = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
															 RECRUIT_INTERVAL_MS);
	}
}

/* Waits for the helpers to finish what they have taken.  Returns the first error, or NULL. */
Jsonb *
crew_await(Crew *crew, void (*while_waiting)(void))
{
	CrewShared *shared = crew->shared;

	if (crew->segment != NULL)
		slots_dismiss(dsm_segment_handle(crew->segment));
	await_helpers(shared, while_waiting);
	return json_copy(CurrentMemoryContext,
					 shared->error_order != PG_INT64_MAX ? (Jsonb *) shared->error : NULL);
}

void
crew_disband(Crew *crew)
{
	if (crew->segment != NULL)
	{
		innermost = crew->outer;
		cancel_on_dsm_detach(crew->segment, leader_died, 0);
		dsm_detach(crew->segment);
	}
}

/* Runs after the helper's last transaction has ended, however it ends. */
static void
helper_detached(dsm_segment *segment, Datum argument)
{
	Crew *crew = (Crew *) DatumGetPointer(argument);
	CrewShared *shared = crew->shared;

	if (my_slot->outcome == OUTCOME_TERMINATED)
		slots_signal_termination(my_slot->execution_id);
	else if (my_slot->outcome == OUTCOME_FAILED)
		crew_report_error(crew, 0, json_from_error(slots_cause_of_death(my_slot)));

	SpinLockAcquire(&shared->mutex);
	shared->helpers--;
	shared->leaving -= crew->is_leaving;
	SpinLockRelease(&shared->mutex);
	ConditionVariableBroadcast(&shared->left);
}

/* Returns NULL if the work is over. */
Crew *
crew_join(dsm_handle handle)
{
	Crew *crew = MemoryContextAllocZero(TopMemoryContext, sizeof(Crew));
	bool is_closed;

	crew->segment = dsm_attach(handle);
	if (crew->segment == NULL)
		return NULL;
	crew->shared = dsm_segment_address(crew->segment);
	SpinLockAcquire(&crew->shared->mutex);
	is_closed = crew->shared->is_closed;
	crew->shared->helpers += !is_closed;
	SpinLockRelease(&crew->shared->mutex);
	if (is_closed)
		return NULL;
	on_dsm_detach(crew->segment, helper_detached, PointerGetDatum(crew));
	return crew;
}

/* Between two pieces of work: should this helper give its slot back? */
bool
crew_spares_me(Crew *crew)
{
	CrewShared *shared = crew->shared;

	SpinLockAcquire(&shared->mutex);
	crew->is_leaving = shared->is_closed || shared->helpers - shared->leaving >= shared->size ||
					   slots_have_backlog();
	shared->leaving += crew->is_leaving;
	SpinLockRelease(&shared->mutex);
	return crew->is_leaving;
}

void
crew_leave(Crew *crew)
{
	my_slot->outcome = OUTCOME_DONE;
	dsm_detach(crew->segment);
}

Jsonb *
crew_assignment(Crew *crew)
{
	return (Jsonb *) crew->shared->assignment;
}

void *
crew_space(Crew *crew)
{
	return (char *) crew->shared + crew->shared->space_offset;
}

/* For a throttle that all the members share */
pg_atomic_uint64 *
crew_pace(Crew *crew)
{
	return &crew->shared->pace;
}

/* Returns 0, 1 and so on, each to one member; and then -1. */
int
crew_take_unit(Crew *crew)
{
	int unit;

	SpinLockAcquire(&crew->shared->mutex);
	unit = crew->shared->next_unit < crew->shared->units ? crew->shared->next_unit++ : -1;
	SpinLockRelease(&crew->shared->mutex);
	return unit;
}

void
crew_report_error(Crew *crew, int64 order, Jsonb *error)
{
	CrewShared *shared = crew->shared;

	if (VARSIZE(error) > MAX_ERROR_SIZE)
		error = json_from_error(
			&(ErrorData){.sqlerrcode = ERRCODE_PROGRAM_LIMIT_EXCEEDED,
						 .message = "a worker failed with an error that is too long to pass on",
						 .hint = "See batch.step_execution."});
	SpinLockAcquire(&shared->mutex);
	if (order < shared->error_order)
	{
		shared->error_order = order;
		memcpy(shared->error, error, VARSIZE(error));
	}
	SpinLockRelease(&shared->mutex);
}
