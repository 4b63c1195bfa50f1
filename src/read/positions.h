/*
 * positions.h
 *	  The option positions, of fixed-width readers and writers.
 */
#ifndef BATCH_POSITIONS_H
#define BATCH_POSITIONS_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#define POSITION_MAX (16 * 1024 * 1024)

/* In characters, from 0 */
typedef struct Position
{
	int start;
	int end;
} Position;

/* Returns a list of Position, which is never empty. */
extern List *positions_parse(Jsonb *options);

#endif
