/*
 * item_wise.h
 *	  Tells whether a query treats each item on its own.
 */
#ifndef BATCH_ITEM_WISE_H
#define BATCH_ITEM_WISE_H

#include "nodes/parsenodes.h"

extern const char *item_wise_violation(Query *query, List *group_by);
extern bool item_wise_takes_groups(Query *query, List *group_by);
extern bool item_wise_inserts(Query *command);
extern bool item_wise_merges(Query *command);

#endif
