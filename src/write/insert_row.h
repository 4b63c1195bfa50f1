/*
 * insert_row.h
 *	  What an INSERT does to a row before it stores it.
 */
#ifndef BATCH_INSERT_ROW_H
#define BATCH_INSERT_ROW_H

#include "executor/execdesc.h"

extern ModifyTableState *insert_row_node(QueryDesc *query);
extern bool insert_row_reads_items(QueryDesc *query);
extern OnConflictAction insert_row_on_conflict(const ModifyTableState *insert);
extern ResultRelInfo *insert_row_route(ModifyTableState *insert, TupleTableSlot **row);
extern bool insert_row_has_checks(const ResultRelInfo *leaf, List **required);
extern void insert_row_check(ModifyTableState *insert, ResultRelInfo *leaf, TupleTableSlot *row);

#endif
