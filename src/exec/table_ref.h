/*
 * table_ref.h
 *	  A table that a step names, and must find the same in every chunk.
 */
#ifndef BATCH_TABLE_REF_H
#define BATCH_TABLE_REF_H

#include "nodes/primnodes.h"
#include "storage/lockdefs.h"
#include "utils/jsonb.h"
#include "utils/relcache.h"

typedef struct TableRef
{
	/* Set by the first table_ref_lock() */
	Oid oid;
	char *name; /* qualified and quoted */

	/* Private */
	const char *given_name;
	bool is_written;
	bool is_indirect; /* the step may have no right to look its name up */
	Jsonb *state;	  /* of the last checkpoint, or NULL */
	char *oid_space;
	int64 storage;
	int64 remembered_storage;
	int64 empty_storage; /* the last that was seen to hold no row */
	bool is_wiped;		 /* unlogged and without a page, as a crash leaves it */
	uint64 invalidations;
	MemoryContext context;
} TableRef;

/* While a step is being added, and in test_run */
extern bool table_ref_allows_temporary;

extern RangeVar *table_ref_parse_name(const char *name);
extern Oid table_ref_find(const char *name, LOCKMODE lock);
extern char *table_ref_qualified_name(Oid table);

extern bool table_ref_has_own_triggers(Relation table);

extern TableRef *table_ref_create(const char *name, bool is_written);
extern TableRef *table_ref_of_oid(Oid table, bool is_written);
extern void table_ref_lock(TableRef *table);
extern List *table_ref_self_references(const TableRef *table);
extern Jsonb *table_ref_state(const TableRef *table);
extern void table_ref_remember(TableRef *table);
extern void table_ref_restore(TableRef *table, Jsonb *state);
extern const char *table_ref_compare(const TableRef *table, Jsonb *state);

#endif
