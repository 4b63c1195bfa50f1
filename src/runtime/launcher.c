/*
 * launcher.c
 *	  The one permanent process, which starts all the others.
 *
 * It is connected to no database, so it never stands in the way of DROP DATABASE
 * and runs no user's code.  It turns requested slots into processes, and sends a
 * dispatcher to each database in which something may have to be done.  All that
 * it knows can be found again, so it starts by having every database visited.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "ipc/slots.h"
#include "runtime/runtime.h"

/* Nobody tells us when another extension's or a parallel query's worker exits. */
#define REGISTER_RETRY_MS 100

#define VISIT_RETRY_MS 2000

/* The lists are of database OIDs, oldest first. */
typedef struct Launcher
{
	List *due;
	List *starved;	/* have tasks that wait for a slot */
	List *deferred; /* to be visited at retry_time, if they are open */
	TimestampTz retry_time;
	bool is_feeding;				  /* the dispatcher is in a starved database */
	BackgroundWorkerHandle **handles; /* for each slot that is starting */
} Launcher;

static BackgroundWorker
describe_process(const char *type, const char *function)
{
	BackgroundWorker worker = {
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "batch",
	};

	strlcpy(worker.bgw_name, type, sizeof(worker.bgw_name));
	strlcpy(worker.bgw_type, type, sizeof(worker.bgw_type));
	strlcpy(worker.bgw_function_name, function, sizeof(worker.bgw_function_name));
	return worker;
}

void
launcher_register(void)
{
	BackgroundWorker launcher = describe_process("batch launcher", "batch_launcher_main");

	launcher.bgw_restart_time = 1;
	if (!IsBinaryUpgrade)
		RegisterBackgroundWorker(&launcher);
}

typedef enum DatabaseFilter
{
	ALL_DATABASES,
	OPEN_DATABASES,		/* that allow connections */
	ORDINARY_DATABASES, /* that are no templates, whose copying a visit would block */
} DatabaseFilter;

static List *
list_databases(DatabaseFilter filter)
{
	MemoryContext caller = CurrentMemoryContext;
	List *databases = NIL;
	Relation catalog;
	TableScanDesc scan;
	HeapTuple tuple;

	StartTransactionCommand();
	catalog = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(catalog, 0, NULL);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);
		MemoryContext transaction = MemoryContextSwitchTo(caller);

		/* A limit below -1 marks a database whose DROP was interrupted. */
		if (database->datconnlimit >= -1 && (filter != OPEN_DATABASES || database->datallowconn) &&
			(filter != ORDINARY_DATABASES || !database->datistemplate))
			databases = lappend_oid(databases, database->oid);
		MemoryContextSwitchTo(transaction);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return databases;
}

/* Takes over the list. */
static void
make_due(Launcher *launcher, List *databases)
{
	launcher->due = list_concat_unique_oid(launcher->due, databases);
	list_free(databases);
}

/* A database that is closed to connections is kept in mind until it is opened or dropped. */
static void
retry_visits(Launcher *launcher)
{
	List *open = list_databases(OPEN_DATABASES);
	List *existing = list_databases(ALL_DATABASES);
	ListCell *cell;

	foreach(cell, launcher->deferred)
	{
		Oid database = lfirst_oid(cell);

		if (list_member_oid(open, database))
			launcher->due = list_append_unique_oid(launcher->due, database);
		else if (list_member_oid(existing, database))
			continue;
		else
			slots_forget_database(database);
		launcher->deferred = foreach_delete_current(launcher->deferred, cell);
	}
	launcher->retry_time = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), VISIT_RETRY_MS);
	list_free(open);
	list_free(existing);
}

static void
collect_news(Launcher *launcher)
{
	Slot dispatcher = slots_get(DISPATCHER_SLOT);
	bool overflowed;

	if (dispatcher.state == SLOT_DEAD)
	{
		if (dispatcher.outcome == OUTCOME_WORK_WAITS)
			launcher->starved = list_append_unique_oid(launcher->starved, dispatcher.database);
		else if (dispatcher.outcome != OUTCOME_DONE)
			launcher->deferred = list_append_unique_oid(launcher->deferred, dispatcher.database);
		launcher->is_feeding = false;
		(void) slots_change_state(DISPATCHER_SLOT, SLOT_DEAD, SLOT_FREE);
	}

	make_due(launcher, slots_take_announced(&overflowed));
	if (overflowed)
		make_due(launcher, list_databases(OPEN_DATABASES));
	if (launcher->deferred != NIL && GetCurrentTimestamp() >= launcher->retry_time)
		retry_visits(launcher);
}

/* The database that has waited longest for a slot gets the next free one. */
static void
send_dispatcher(Launcher *launcher)
{
	if (slots_get(DISPATCHER_SLOT).state == SLOT_FREE)
	{
		bool feeds = launcher->starved != NIL && slots_have_room();
		List *queue = feeds ? launcher->starved : launcher->due;

		if (queue != NIL)
		{
			Oid database = linitial_oid(queue);

			launcher->is_feeding = list_member_oid(launcher->starved, database);
			launcher->starved = list_delete_oid(launcher->starved, database);
			launcher->due = list_delete_oid(launcher->due, database);
			slots_request_dispatcher(database);
		}
	}
	slots_set_backlog(launcher->starved != NIL || launcher->is_feeding);
}

/* Returns false if max_worker_processes leaves no room. */
static bool
start_process(Launcher *launcher, int index, const Slot *slot)
{
	BackgroundWorker worker = index == DISPATCHER_SLOT ?
								  describe_process("batch dispatcher", "batch_dispatcher_main") :
								  describe_process("batch worker", "batch_worker_main");

	if (index != DISPATCHER_SLOT)
		snprintf(worker.bgw_name, sizeof(worker.bgw_name), "batch %s for execution %lld",
				 slot->crew != DSM_HANDLE_INVALID ? "helper" : "worker",
				 (long long) slot->execution_id);
	worker.bgw_main_arg = Int32GetDatum(index);
	memcpy(worker.bgw_extra, &slot->generation, sizeof(slot->generation));
	worker.bgw_notify_pid = MyProcPid;

	if (launcher->handles[index] != NULL)
		pfree(launcher->handles[index]);
	launcher->handles[index] = NULL;
	if (RegisterDynamicBackgroundWorker(&worker, &launcher->handles[index]))
		return true;
	(void) slots_change_state(index, SLOT_STARTING, SLOT_REQUESTED);
	return false;
}

/* Returns false if some slot is still without its process. */
static bool
start_processes(Launcher *launcher)
{
	bool all_started = true;

	/* The dispatcher first, as it is what frees the slots of the dead. */
	for (int i = DISPATCHER_SLOT; i >= 0; i--)
	{
		Slot slot;
		pid_t pid;

		if (slots_begin_start(i, &slot))
			all_started &= start_process(launcher, i, &slot);

		/* It ended before it reached its slot, so it has done nothing: fork() failed. */
		else if (slot.state == SLOT_STARTING &&
				 GetBackgroundWorkerPid(launcher->handles[i], &pid) == BGWH_STOPPED &&
				 slots_change_state(i, SLOT_STARTING, SLOT_REQUESTED))
			all_started = false;
	}
	return all_started;
}

void
batch_launcher_main(Datum argument)
{
	Launcher launcher = {0};

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	MemoryContextSwitchTo(TopMemoryContext);

	launcher.handles = palloc0(sizeof(BackgroundWorkerHandle *) * SLOT_COUNT);
	slots_attach_launcher();
	launcher.deferred = list_databases(ORDINARY_DATABASES);

	while (!ShutdownRequestPending)
	{
		long timeout = -1;

		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		collect_news(&launcher);
		send_dispatcher(&launcher);
		if (!start_processes(&launcher))
			timeout = REGISTER_RETRY_MS;
		else if (launcher.deferred != NIL)
			timeout = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), launcher.retry_time);

		(void) WaitLatch(MyLatch,
						 WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | (timeout >= 0 ? WL_TIMEOUT : 0),
						 timeout, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
	}

	/* Not 0, so that the postmaster restarts us unless it is shutting down. */
	proc_exit(1);
}
