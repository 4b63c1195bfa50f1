/*
 * foreign_batch.c
 *	  Chooses a batch_size for a postgres_fdw table that has none.
 *
 * Its default is a round trip for each row.  The buffering is core's own.
 */
#include "postgres.h"

#include "foreign/foreign.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "write/foreign_batch.h"

/* Past this many values, the remote server loses more in planning than the trips cost. */
#define BATCH_VALUES 2000

static bool
has_batch_size(List *options)
{
	ListCell *cell;

	foreach(cell, options)
	{
		if (strcmp(lfirst_node(DefElem, cell)->defname, "batch_size") == 0)
			return true;
	}
	return false;
}

/*
 * For a table that has taken no row yet, in an INSERT that returns nothing, and
 * whose input cannot see its rows.  The other exceptions are postgres_fdw's own.
 */
void
foreign_batch_enable(ResultRelInfo *target)
{
	int columns = RelationGetNumberOfAttributes(target->ri_RelationDesc);
	TriggerDesc *triggers = target->ri_TrigDesc;
	ForeignTable *table;
	ForeignServer *server;

	if (target->ri_FdwRoutine == NULL || target->ri_WithCheckOptions != NIL || columns == 0 ||
		(triggers != NULL && (triggers->trig_insert_before_row || triggers->trig_insert_after_row)))
		return;
	table = GetForeignTable(RelationGetRelid(target->ri_RelationDesc));
	server = GetForeignServer(table->serverid);
	if (strcmp(get_func_name(GetForeignDataWrapper(server->fdwid)->fdwhandler),
			   "postgres_fdw_handler") == 0 &&
		!has_batch_size(table->options) && !has_batch_size(server->options))
		target->ri_BatchSize = Max(BATCH_VALUES / columns, 1);
}
