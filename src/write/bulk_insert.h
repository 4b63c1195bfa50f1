/*
 * bulk_insert.h
 *	  Runs an INSERT with COPY's way of storing rows, where that is invisible.
 */
#ifndef BATCH_BULK_INSERT_H
#define BATCH_BULK_INSERT_H

#include "exec/statement.h"

typedef struct BulkInsert BulkInsert;

/* What the caller knows of the INSERT's input */
typedef enum BulkInput
{
	BULK_OF_ITEMS,	  /* nothing; it is taken only if it is just the items */
	BULK_OF_ANY_PLAN, /* bulk_insert_suits() has accepted its query */
} BulkInput;

extern BulkInsert *bulk_insert_create(void);
extern bool bulk_insert_suits(Statement *statement);
extern void bulk_insert_attach(BulkInsert *bulk, QueryDesc *query, ItemRange *range,
							   BulkInput kind);

#endif
