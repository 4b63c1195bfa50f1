/*
 * own_writes.c
 *	  Reads the transaction's statistics, the one list of all that it wrote.
 *
 * A subtransaction's counts join the list when it is released.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "pgstat.h"
#include "utils/pgstat_internal.h"
#include "utils/syscache.h"

#include "compat.h"
#include "exec/own_writes.h"

static CommandId first_command;

/* At the start of a chunk.  In test_run, earlier ones and the caller share its transaction. */
void
own_writes_begin(void)
{
	CommandCounterIncrement();
	first_command = GetCurrentCommandId(false);
}

/* A snapshot at this command sees none of them. */
CommandId
own_writes_first_command(void)
{
	return first_command;
}

static PgStat_TableXactStatus *
first_table(void)
{
	return pgstat_get_xact_stack_level(GetCurrentTransactionNestLevel())->first;
}

/* Includes its partitions and children. */
OwnWrites
own_writes_to(Oid table)
{
	List *family = find_all_inheritors(table, NoLock, NULL);
	OwnWrites writes = {0};

	for (PgStat_TableXactStatus *counts = first_table(); counts != NULL; counts = counts->next)
	{
		if (!list_member_oid(family, pgstat_table_relid(counts->parent)))
			continue;
		writes.inserted += counts->tuples_inserted;
		writes.updated += counts->tuples_updated;
		writes.deleted += counts->tuples_deleted;
	}
	return writes;
}

bool
own_writes_exist(void)
{
	return first_table() != NULL;
}

bool
own_writes_include_unlogged(void)
{
	bool unlogged = false;

	for (PgStat_TableXactStatus *table = first_table(); table != NULL && !unlogged;
		 table = table->next)
	{
		HeapTuple tuple = SearchSysCache1(RELOID,
										  ObjectIdGetDatum(pgstat_table_relid(table->parent)));

		if (HeapTupleIsValid(tuple))
		{
			unlogged = ((Form_pg_class) GETSTRUCT(tuple))->relpersistence ==
					   RELPERSISTENCE_UNLOGGED;
			ReleaseSysCache(tuple);
		}
	}
	return unlogged;
}
