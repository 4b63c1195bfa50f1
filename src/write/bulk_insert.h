/*
 * bulk_insert.h
 *	  Runs an INSERT with COPY's way of storing rows, where that is invisible.
 */
#ifndef BATCH_BULK_INSERT_H
#define BATCH_BULK_INSERT_H

#include "exec/statement.h"

typedef struct BulkInsert BulkInsert;

extern BulkInsert *bulk_insert_create(void);
extern uint64 bulk_insert_run(BulkInsert *bulk, Statement *insert, ItemRange *range);

#endif
