/*
 * zero_pages.c
 *	  Extends a table as PostgreSQL does from 16 on: its new pages are neither written nor read.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "storage/smgr.h"
#include "utils/rel.h"

#include "catalog/zero_pages.h"
#include "compat.h"

/*
 * Returns the first of the pages, which are fewer if the file's segment ends.  Their buffers
 * are made before the file grows, as from then on anyone may put rows there.
 */
BlockNumber
zero_pages_add(Relation table, int *count, BufferAccessStrategy ring)
{
	BlockNumber first;

	LockRelationForExtension(table, ExclusiveLock);
	first = RelationGetNumberOfBlocks(table);
	*count = (int) Min(*count, RELSEG_SIZE - first % RELSEG_SIZE);
	for (BlockNumber block = first; block < first + *count; block++)
		UnlockReleaseBuffer(
			ReadBufferExtended(table, MAIN_FORKNUM, block, RBM_ZERO_AND_LOCK, ring));
	smgrzeroextend(RelationGetSmgr(table), MAIN_FORKNUM, first, *count, false);
	UnlockRelationForExtension(table, ExclusiveLock);
	return first;
}
