/*
 * notices.c
 *	  A ring in shared memory that all workers write their notices to.
 *
 * A worker is made to believe that it has a client, and the protocol messages
 * that it sends are stored here.  Anyone who waits for the execution raises them
 * again.  A writer never waits for a reader, as a job must not depend on the
 * connection that launched it; a reader that is overtaken is told so.
 */
#include "postgres.h"

#include "libpq/libpq.h"
#include "libpq/pqformat.h"
#include "libpq/pqmq.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/condition_variable.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "ipc/notices.h"
#include "ipc/slots.h"

#define RING_SIZE ((uint64) 512 * 1024)

/* A longer one would push out too many others. */
#define MAX_NOTICE_SIZE (RING_SIZE / 8)

typedef struct NoticeRing
{
	LWLock *lock;
	ConditionVariable changed;
	uint64 endings; /* executions that have ended */
	uint64 head;	/* bytes ever written */
	char bytes[RING_SIZE];
} NoticeRing;

typedef struct NoticeHeader
{
	int64 execution_id;
	Oid database;
	uint32 size; /* 0 stands for a notice that was too long */
} NoticeHeader;

static NoticeRing *ring;
static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static void
request_ring(void)
{
	if (next_request_hook)
		next_request_hook();
	RequestAddinShmemSpace(sizeof(NoticeRing));
	RequestNamedLWLockTranche("batch notices", 1);
}

static void
attach_ring(void)
{
	bool found;

	if (next_startup_hook)
		next_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	ring = ShmemInitStruct("batch notices", sizeof(NoticeRing), &found);
	if (!found)
	{
		ring->lock = &GetNamedLWLockTranche("batch notices")->lock;
		ConditionVariableInit(&ring->changed);
		ring->endings = ring->head = 0;
	}
	LWLockRelease(AddinShmemInitLock);
}

void
notices_preload(void)
{
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_ring;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_ring;
}

static void
ring_append(const void *source, size_t size)
{
	size_t offset = ring->head % RING_SIZE;
	size_t first = Min(size, RING_SIZE - offset);

	memcpy(ring->bytes + offset, source, first);
	memcpy(ring->bytes, (const char *) source + first, size - first);
	ring->head += size;
}

static void
ring_read(uint64 position, void *target, size_t size)
{
	size_t offset = position % RING_SIZE;
	size_t first = Min(size, RING_SIZE - offset);

	memcpy(target, ring->bytes + offset, first);
	memcpy((char *) target + first, ring->bytes, size - first);
}

static void
parse_message(const char *body, size_t size, ErrorData *report)
{
	StringInfoData message = {.data = unconstify(char *, body), .len = (int) size};

	pq_parse_errornotice(&message, report);
}

static void
copy_clipped(char *target, int size, const char *text)
{
	strlcpy(target, text, pg_mbcliplen(text, (int) strlen(text), size - 1) + 1);
}

/* Leaves the cause of a process's death for the dispatcher to record. */
static void
store_fatal_error(const char *body, size_t size)
{
	ErrorData error;

	parse_message(body, size, &error);
	my_slot->sqlerrcode = error.sqlerrcode;
	copy_clipped(my_slot->message, sizeof(my_slot->message), error.message);
	copy_clipped(my_slot->detail, sizeof(my_slot->detail), error.detail ? error.detail : "");
}

static void
store_notice(const char *body, size_t size)
{
	NoticeHeader header = {my_slot->execution_id, my_slot->database,
						   size <= MAX_NOTICE_SIZE ? size : 0};

	LWLockAcquire(ring->lock, LW_EXCLUSIVE);
	ring_append(&header, sizeof(header));
	ring_append(body, header.size);
	LWLockRelease(ring->lock);
	ConditionVariableBroadcast(&ring->changed);
}

static int
put_message(char type, const char *body, size_t size)
{
	static bool busy = false; /* storing may itself report something */

	if (busy || my_slot == NULL)
		return 0;
	busy = true;
	if (type == 'E')
		store_fatal_error(body, size);
	else if (type == 'N' && !proc_exit_inprogress && CritSectionCount == 0)
		store_notice(body, size);
	busy = false;
	return 0;
}

static void
put_message_noblock(char type, const char *body, size_t size)
{
	(void) put_message(type, body, size);
}

static void
reset_nothing(void)
{
}

static int
flush_nothing(void)
{
	return 0;
}

static bool
nothing_pending(void)
{
	return false;
}

static const PQcommMethods capture_methods = {
	.comm_reset = reset_nothing,
	.flush = flush_nothing,
	.flush_if_writable = flush_nothing,
	.is_send_pending = nothing_pending,
	.putmessage = put_message,
	.putmessage_noblock = put_message_noblock,
};

/* Makes the ring this worker's client. */
void
notices_capture(void)
{
	PqCommMethods = &capture_methods;
	whereToSendOutput = DestRemote;
	FrontendProtocol = PG_PROTOCOL_LATEST;
}

/* To be called after the commit that ended an execution. */
void
notices_announce_end(void)
{
	LWLockAcquire(ring->lock, LW_EXCLUSIVE);
	ring->endings++;
	LWLockRelease(ring->lock);
	ConditionVariableBroadcast(&ring->changed);
}

/* Returns a cursor that has seen all there is now. */
NoticeCursor
notices_cursor(void)
{
	NoticeCursor cursor;

	LWLockAcquire(ring->lock, LW_SHARED);
	cursor = (NoticeCursor){ring->head, ring->endings};
	LWLockRelease(ring->lock);
	return cursor;
}

/* Finds the execution's next notice.  If it is lost, *size is 0. */
static char *
next_notice(NoticeCursor *cursor, int64 execution_id, size_t *size)
{
	char *body = NULL;

	LWLockAcquire(ring->lock, LW_SHARED);
	if (ring->head - cursor->position > RING_SIZE)
	{
		cursor->position = ring->head;
		*size = 0;
		body = palloc(0);
	}
	while (body == NULL && cursor->position < ring->head)
	{
		NoticeHeader header;

		ring_read(cursor->position, &header, sizeof(header));
		cursor->position += sizeof(header);
		if (header.execution_id == execution_id && header.database == MyDatabaseId)
		{
			*size = header.size;
			body = palloc(header.size);
			ring_read(cursor->position, body, header.size);
		}
		cursor->position += header.size;
	}
	LWLockRelease(ring->lock);
	return body;
}

/* Raises the execution's notices that the cursor has not seen. */
void
notices_relay(NoticeCursor *cursor, int64 execution_id)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "batch notice",
												  ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	char *body;
	size_t size;

	while ((body = next_notice(cursor, execution_id, &size)) != NULL)
	{
		ErrorData notice;

		if (size == 0)
			ereport(NOTICE, errmsg("some notices were too many or too long to pass on"));
		else
		{
			parse_message(body, size, &notice);
			ThrowErrorData(&notice);
		}
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/* Relays notices until some execution ends or the time is up. */
void
notices_await_end(NoticeCursor *cursor, int64 execution_id, long timeout_ms)
{
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), timeout_ms);
	uint64 endings;

	ConditionVariablePrepareToSleep(&ring->changed);
	while ((endings = notices_cursor().endings) == cursor->endings)
	{
		long left = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);

		notices_relay(cursor, execution_id);
		if (left == 0 || ConditionVariableTimedSleep(&ring->changed, left, PG_WAIT_EXTENSION))
			break;
	}
	ConditionVariableCancelSleep();
	cursor->endings = endings;
}
