/*
 * monitor.c
 *	  What the views progress, health and job take from outside our tables.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/wait_event.h"

#include "catalog/cron.h"
#include "ipc/guc.h"
#include "ipc/slots.h"

PG_FUNCTION_INFO_V1(batch_workers);
PG_FUNCTION_INFO_V1(batch_server_state);
PG_FUNCTION_INFO_V1(batch_cron_entry);

/* pg_blocking_pids() stops all locking for a moment, so it is asked only about these. */
static bool
awaits_lock(pid_t pid)
{
	PGPROC *process = BackendPidGetProc(pid);

	return process != NULL && (process->wait_event_info & 0xFF000000) == PG_WAIT_LOCK;
}

Datum
batch_workers(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; slots_are_preloaded() && i < DISPATCHER_SLOT; i++)
	{
		Slot slot = slots_get(i);
		const char *pause = activity_pause_name(slot.activity.pause);

		if (slot.state == SLOT_RUNNING && slot.database == MyDatabaseId)
			tuplestore_putvalues(result->setResult, result->setDesc,
								 (Datum[]){Int64GetDatum(slot.execution_id),
										   Int32GetDatum(slot.pid),
										   Int64GetDatum(slot.activity.step_execution_id),
										   pause != NULL ? CStringGetTextDatum(pause) : 0,
										   BoolGetDatum(awaits_lock(slot.pid))},
								 (bool[]){false, false, false, pause == NULL, false});
	}
	return (Datum) 0;
}

Datum
batch_server_state(PG_FUNCTION_ARGS)
{
	bool is_preloaded = slots_are_preloaded();
	pid_t launcher = is_preloaded ? slots_launcher_pid() : 0;
	int busy = 0;
	int unstarted = 0;
	TupleDesc desc;

	for (int i = 0; is_preloaded && i < SLOT_COUNT; i++)
	{
		SlotState state = slots_get(i).state;

		busy += i != DISPATCHER_SLOT && state != SLOT_FREE && state != SLOT_DEAD;
		unstarted += state == SLOT_REQUESTED;
	}
	(void) get_call_result_type(fcinfo, NULL, &desc);
	PG_RETURN_DATUM(HeapTupleGetDatum(
		heap_form_tuple(desc,
						(Datum[]){BoolGetDatum(is_preloaded), Int32GetDatum(launcher),
								  Int32GetDatum(guc_max_workers), Int32GetDatum(busy),
								  Int32GetDatum(unstarted)},
						(bool[]){false, launcher == 0, false, false, false})));
}

Datum
batch_cron_entry(PG_FUNCTION_ARGS)
{
	Jsonb *entry = cron_find(text_to_cstring(PG_GETARG_TEXT_PP(0)), PG_GETARG_OID(1));

	if (entry == NULL)
		PG_RETURN_NULL();
	PG_RETURN_JSONB_P(entry);
}
