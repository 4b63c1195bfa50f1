/*
 * on_conflict.h
 *	  table_writer's options on_conflict and key.
 */
#ifndef BATCH_ON_CONFLICT_H
#define BATCH_ON_CONFLICT_H

#include "access/tupdesc.h"

#include "exec/table_ref.h"

typedef enum OnConflict
{
	ON_CONFLICT_ERROR,
	ON_CONFLICT_IGNORE,
	ON_CONFLICT_UPDATE,
} OnConflict;

extern OnConflict on_conflict_option(Jsonb *options);
extern char *on_conflict_clause(OnConflict action, const TableRef *target, List *key,
								TupleDesc items);

#endif
