/*
 * stored_rows.h
 *	  Items that a step keeps in our tables until it has tried them again.
 */
#ifndef BATCH_STORED_ROWS_H
#define BATCH_STORED_ROWS_H

#include "lib/stringinfo.h"

#include "catalog/steps.h"

/* An item that awaits another try, with what its row in skipped_item says */
typedef struct HeldItem
{
	int64 id;
	char *columns;
	StringInfoData image;
	char *source;
	int64 line;
	char *raw;
} HeldItem;

extern void stored_rows_hold(int64 run_id, const char *columns, const int64 *ids, StringInfo images,
							 int count);
extern List *stored_rows_held(int64 run_id, int64 after_id, bool backwards, int limit, Size bytes);
extern void stored_rows_settle_held(const int64 *ids, const int64 *skipped_ids, int count,
									int64 execution_id);

extern void stored_rows_forget(int64 instance_id);

#endif
