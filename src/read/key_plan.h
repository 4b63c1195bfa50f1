/*
 * key_plan.h
 *	  What it would cost to run a user's SQL for each range of its key.
 */
#ifndef BATCH_KEY_PLAN_H
#define BATCH_KEY_PLAN_H

#include "read/row_source.h"

extern Node *key_plan_queries(const RowSource *source);
extern bool key_plan_may_sort(Node *queries);

/* These need a snapshot. */
extern char *key_plan_origin_keys(const RowSource *source);
extern bool key_plan_repeats_work(const RowSource *source);

#endif
