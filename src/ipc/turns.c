/*
 * turns.c
 *	  Hands out numbered turns, and says when a chunk that is ahead must give way.
 *
 * One worker at a time cuts the next piece off the input, and so gets the next turn.
 * It works ahead, but commits only once the turn has come: then it is the head.
 *
 * The head never has reason to wait for a chunk that is ahead, as that waits for the
 * head.  So whoever is ahead watches the head, and rolls back if that waits for one of
 * its locks, or for anything for long.  That is far quicker than the deadlock detector,
 * always picks the right victim, and also works where the lock is on another server.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/condition_variable.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "storage/spin.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "ipc/slots.h"
#include "ipc/turns.h"

#define MAX_PLACE_SIZE 131072
#define POLL_MS 50

/* How long the head may wait for someone else's lock, who may be waiting for ours */
#define HEAD_WAIT_USECS 100000

/* How long a finished chunk waits for its turn, unless its own work took over a quarter of that */
#define TURN_WAIT_USECS 2000000

#define NO_TURN (-1)

typedef struct Place
{
	int size;
	char bytes[MAX_PLACE_SIZE];
} Place;

typedef struct Turns
{
	slock_t mutex;
	ConditionVariable changed;
	int64 next;
	int64 head;
	int64 last; /* that can still come */
	bool is_cutting;
	bool is_over; /* no more are handed out */

	/* These belong to whoever cuts, or is the head */
	Place cut;
	Place committed;

	PGPROC *holders[FLEXIBLE_ARRAY_MEMBER]; /* by turn, modulo their greatest number */
} Turns;

static Turns *turns;

static struct
{
	int64 number;
	bool is_cutting;
	TimestampTz start;
	TimestampTz waits_since; /* or 0 */
	int64 waited_usecs;

	/* What no other worker can do at the same time */
	TimestampTz serial_since; /* when it first needed its turn and had it; or 0 */
	int64 cutting_usecs;
	int64 serial_usecs;
} mine = {NO_TURN};

Size
turns_size(void)
{
	return offsetof(Turns, holders) + sizeof(PGPROC *) * max_worker_processes;
}

static void
store_place(Place *place, const StringInfoData *bytes)
{
	if (bytes->len > MAX_PLACE_SIZE)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("key is too long to be shared among workers"));
	place->size = bytes->len;
	memcpy(place->bytes, bytes->data, bytes->len);
}

static StringInfo
fetch_place(const Place *place)
{
	StringInfo bytes = makeStringInfo();

	appendBinaryStringInfo(bytes, place->bytes, place->size);
	return bytes;
}

static void
give_up_at_exit(int code, Datum argument)
{
	if (turn_is_taken())
		turn_give_up();
}

void
turns_join(void *space, StringInfo place)
{
	static bool registered = false;

	if (!registered)
		before_shmem_exit(give_up_at_exit, 0);
	registered = true;

	turns = space;
	if (place == NULL)
		return;
	SpinLockInit(&turns->mutex);
	ConditionVariableInit(&turns->changed);
	turns->last = PG_INT64_MAX;
	store_place(&turns->cut, place);
	store_place(&turns->committed, place);
}

void
turns_leave(void)
{
	ereport(DEBUG1,
			errmsg_internal("worker spent %.3f ms cutting and %.3f ms in its turns",
							(double) mine.cutting_usecs / 1000, (double) mine.serial_usecs / 1000));
	mine.cutting_usecs = mine.serial_usecs = 0;
	ConditionVariableCancelSleep();
	turns = NULL;
}

/* Has all been cut, or has a worker failed or stopped? */
bool
turns_are_over(void)
{
	return *(volatile bool *) &turns->is_over;
}

static void
sleep_until_change(void)
{
	(void) ConditionVariableTimedSleep(&turns->changed, POLL_MS, PG_WAIT_EXTENSION);
}

/* Waits for the right to cut.  Returns false if there is no more to do, or we are to stop. */
bool
turn_take(void)
{
	bool is_over = false;

	while (mine.number == NO_TURN && !is_over && !my_slot->stop_requested)
	{
		SpinLockAcquire(&turns->mutex);
		is_over = turns->is_over;
		if (!is_over && !turns->is_cutting)
		{
			turns->holders[turns->next % max_worker_processes] = MyProc;
			mine.number = turns->next++;
			mine.is_cutting = turns->is_cutting = true;
		}
		SpinLockRelease(&turns->mutex);
		if (mine.number == NO_TURN && !is_over)
			sleep_until_change();
	}
	ConditionVariableCancelSleep();
	mine.start = GetCurrentTimestamp();
	mine.waited_usecs = mine.serial_since = 0;
	return mine.number != NO_TURN;
}

StringInfo
turn_cut_place(void)
{
	return fetch_place(&turns->cut);
}

/* With NULL, nothing was left to cut, and the turn is given back. */
void
turn_pass_cut(StringInfo place)
{
	if (place != NULL)
		store_place(&turns->cut, place);
	mine.cutting_usecs += GetCurrentTimestamp() - mine.start;
	SpinLockAcquire(&turns->mutex);
	mine.is_cutting = turns->is_cutting = false;
	turns->is_over |= place == NULL;
	SpinLockRelease(&turns->mutex);
	if (place == NULL)
		mine.number = NO_TURN;
	ConditionVariableBroadcast(&turns->changed);
}

/* For the head, or once all the others have left */
StringInfo
turn_committed_place(void)
{
	return fetch_place(&turns->committed);
}

/* For the head, once it has committed all that it cut */
void
turn_pass(StringInfo place)
{
	store_place(&turns->committed, place);
	mine.serial_usecs += GetCurrentTimestamp() - mine.serial_since;
	SpinLockAcquire(&turns->mutex);
	turns->head++;
	SpinLockRelease(&turns->mutex);
	mine.number = NO_TURN;
	ConditionVariableBroadcast(&turns->changed);
}

void
turn_give_up(void)
{
	SpinLockAcquire(&turns->mutex);
	if (turn_is_taken())
		turns->last = Min(turns->last, mine.number - 1);
	turns->is_over = true;
	SpinLockRelease(&turns->mutex);
	mine.number = NO_TURN;
	mine.is_cutting = false;
	ConditionVariableBroadcast(&turns->changed);
}

bool
turn_is_taken(void)
{
	return mine.number != NO_TURN;
}

bool
turn_is_cutting(void)
{
	return mine.is_cutting;
}

bool
turn_is_ahead(void)
{
	bool is_ahead;

	if (!turn_is_taken())
		return false;
	SpinLockAcquire(&turns->mutex);
	is_ahead = turns->head < mine.number;
	SpinLockRelease(&turns->mutex);
	return is_ahead;
}

static bool
will_come(void)
{
	return mine.number <= *(volatile int64 *) &turns->last;
}

static void
begin_serial_work(void)
{
	if (turn_is_taken() && mine.serial_since == 0)
		mine.serial_since = GetCurrentTimestamp();
}

/* Within a chunk.  It ends as if cancelled when turn_must_yield() says so. */
void
turn_await(void)
{
	if (turn_is_ahead())
	{
		mine.waits_since = GetCurrentTimestamp();
		while (turn_is_ahead())
			sleep_until_change();
		ConditionVariableCancelSleep();
		mine.waited_usecs += GetCurrentTimestamp() - mine.waits_since;
		mine.waits_since = 0;
	}
	begin_serial_work();
}

/* Between attempts.  Returns false if the turn will not come, or we are to stop. */
bool
turn_await_idle(void)
{
	mine.waits_since = 0;
	while (turn_is_ahead() && will_come() && !my_slot->stop_requested)
		sleep_until_change();
	ConditionVariableCancelSleep();
	begin_serial_work();
	return !turn_is_ahead();
}

/* Since the turn was taken */
int64
turn_waited_usecs(void)
{
	return mine.waited_usecs;
}

static bool
is_our_transaction(const volatile LOCKTAG *tag)
{
	bool is_ours = tag->locktag_field1 == MyProc->xid;

	for (int i = 0; i < MyProc->subxidStatus.count; i++)
		is_ours |= tag->locktag_field1 == MyProc->subxids.xids[i];
	return tag->locktag_type == LOCKTAG_TRANSACTION && is_ours;
}

/* For a signal handler, so it takes no lock.  A wrong answer costs only time. */
bool
turn_must_yield(void)
{
	int64 head = turn_is_taken() ? *(volatile int64 *) &turns->head : mine.number;
	TimestampTz now = GetCurrentTimestamp();
	volatile PGPROC *process;
	volatile LOCK *lock;
	TimestampTz head_waits_since;

	if (head >= mine.number)
		return false;
	if (!will_come() ||
		(mine.waits_since != 0 &&
		 now - mine.waits_since > Max(TURN_WAIT_USECS, 4 * (mine.waits_since - mine.start))))
		return true;

	process = turns->holders[head % max_worker_processes];
	lock = process->waitLock;
	head_waits_since = (TimestampTz) pg_atomic_read_u64(&process->waitStart);
	return lock != NULL && (is_our_transaction(&lock->tag) ||
							(head_waits_since != 0 && now - head_waits_since > HEAD_WAIT_USECS));
}
