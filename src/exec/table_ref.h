/*
 * table_ref.h
 *	  A table that a step names, and must find the same in every chunk.
 */
#ifndef BATCH_TABLE_REF_H
#define BATCH_TABLE_REF_H

#include "storage/lockdefs.h"
#include "utils/jsonb.h"

typedef struct TableRef
{
	/* Set by the first table_ref_lock() */
	Oid oid;
	char *name; /* qualified and quoted */

	/* Private */
	const char *given_name;
	char *oid_space;
	int64 storage;
	int64 empty_storage; /* the last that was seen to hold no row */
	uint64 invalidations;
	MemoryContext context;
} TableRef;

extern Oid table_ref_find(const char *name, LOCKMODE lock);
extern char *table_ref_qualified_name(Oid table);

extern TableRef *table_ref_create(const char *name);
extern bool table_ref_lock(TableRef *table, LOCKMODE lock);
extern Jsonb *table_ref_state(const TableRef *table);
extern const char *table_ref_compare(const TableRef *table, Jsonb *state);

#endif
