/*
 * compat.h
 *	  Every difference between PostgreSQL 15 and 18.
 *
 * The code is written against 18's interfaces; older versions get shims.  A
 * shim that is a macro includes the function's header first, so that the order
 * of includes does not matter.
 */
#ifndef BATCH_COMPAT_H
#define BATCH_COMPAT_H

#if PG_VERSION_NUM < 150000
#error "batch requires PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM < 180000

#include "access/genam.h"
#include "executor/executor.h"
#include "tcop/pquery.h"
#include "utils/fmgroids.h"

#define PortalRun(portal, count, is_top_level, dest, altdest, completion) \
	PortalRun(portal, count, is_top_level, true, dest, altdest, completion)
#define ExecutorRun(query, direction, count) ExecutorRun(query, direction, count, true)
#define index_beginscan(heap, index, snapshot, instrument, nkeys, norderbys) \
	index_beginscan(heap, index, snapshot, nkeys, norderbys)

#define column_has_no_nulls(desc, index) (TupleDescAttr(desc, index)->attnotnull)
#define foreign_key_is_enforced(key) true
#define function_makes_uuid(function) ((function) == F_GEN_RANDOM_UUID)

#ifdef __GNUC__
#define pg_noreturn __attribute__((noreturn))
#else
#define pg_noreturn
#endif

static inline List *
group_entry_expressions(const RangeTblEntry *entry)
{
	return NIL;
}

static inline void
insert_ensure_returning(InsertStmt *insert, List *targets)
{
	if (insert->returningList == NIL)
		insert->returningList = targets;
}

#else

#include "nodes/parsenodes.h"
#include "utils/fmgroids.h"

/* attnotnull is also set for a constraint that is NOT VALID. */
#define column_has_no_nulls(desc, index) \
	(TupleDescCompactAttr(desc, index)->attnullability == ATTNULLABLE_VALID)
#define foreign_key_is_enforced(key) ((key)->conenforced)
#define function_makes_uuid(function) \
	((function) == F_GEN_RANDOM_UUID || (function) == F_UUIDV4 || (function) == F_UUIDV7_ || \
	 (function) == F_UUIDV7_INTERVAL)
#define group_entry_expressions(entry) ((entry)->groupexprs)

static inline void
insert_ensure_returning(InsertStmt *insert, List *targets)
{
	if (insert->returningClause != NULL)
		return;
	insert->returningClause = makeNode(ReturningClause);
	insert->returningClause->exprs = targets;
}

#endif

#if PG_VERSION_NUM < 170000

#include "common/jsonapi.h"

/* Only for a lexer that does not need escapes, and so allocates nothing. */
static inline JsonLexContext *
compat_json_lexer(JsonLexContext *lexer, const char *json, size_t length, int encoding)
{
	char *start = unconstify(char *, json);

	*lexer = (JsonLexContext){.input = start,
							  .input_length = (int) length,
							  .input_encoding = encoding,
							  .token_terminator = start,
							  .line_number = 1,
							  .line_start = start};
	return lexer;
}

#define makeJsonLexContextCstringLen(lexer, json, length, encoding, need_escapes) \
	compat_json_lexer(lexer, json, length, encoding)

#endif

#if PG_VERSION_NUM < 170000

#include "storage/latch.h"
#include "utils/snapmgr.h"

#define CreateWaitEventSet(owner, count) CreateWaitEventSet(CurrentMemoryContext, count)
#define AmBackgroundWorkerProcess() IsBackgroundWorker
#define merge_action_lacks_source(action) ((void) (action), false)
#define snapshots_may_expire() (old_snapshot_threshold >= 0)

#else

#define merge_action_lacks_source(action) ((action)->matchKind == MERGE_WHEN_NOT_MATCHED_BY_SOURCE)
#define snapshots_may_expire() false

#endif

#if PG_VERSION_NUM >= 160000

#include "catalog/pg_namespace.h"
#include "varatt.h"

#define CORE_EXTENDS_IN_BULK true
#define pgstat_table_relid(status) ((status)->id)
#define schema_aclcheck(schema, role, mode) object_aclcheck(NamespaceRelationId, schema, role, mode)

#else

#include <fcntl.h>

#include "storage/fd.h"
#include "storage/smgr.h"
#include "utils/regproc.h"

/* Only within a segment.  What cannot be allocated is written, for core's error. */
static inline void
smgrzeroextend(SMgrRelation storage, ForkNumber fork, BlockNumber first, int count, bool skip_sync)
{
	PGAlignedBlock zeroes = {0};

	/* This creates the segment, and has it synced.  From then on, others may write that page. */
	smgrextend(storage, fork, first, zeroes.data, skip_sync);
#ifdef HAVE_POSIX_FALLOCATE
	if (count > 1)
	{
		char *path = relpath(storage->smgr_rnode, fork);
		int file = OpenTransientFile(first < RELSEG_SIZE ?
										 path :
										 psprintf("%s.%u", path, first / RELSEG_SIZE),
									 O_RDWR | PG_BINARY);

		if (file >= 0)
		{
			(void) posix_fallocate(file, (off_t) (first % RELSEG_SIZE + 1) * BLCKSZ,
								   (off_t) (count - 1) * BLCKSZ);
			CloseTransientFile(file);
		}
	}
#endif
	for (BlockNumber next = smgrnblocks(storage, fork); next < first + count; next++)
		smgrextend(storage, fork, next, zeroes.data, skip_sync);
}

#define CORE_EXTENDS_IN_BULK false
#define pgstat_table_relid(status) ((status)->t_id)
#define schema_aclcheck(schema, role, mode) pg_namespace_aclcheck(schema, role, mode)
#define member_can_set_role(member, role) is_member_of_role(member, role)
#define stringToQualifiedNameList(string, escontext) stringToQualifiedNameList(string)
#define ExecGetRootToChildMap(leaf, estate) ((leaf)->ri_RootToPartitionMap)
#define ExecInsertIndexTuples(target, slot, estate, update, no_dup_error, conflict, arbiters, \
							  only_summarizing) \
	ExecInsertIndexTuples(target, slot, estate, update, no_dup_error, conflict, arbiters)

#endif

/* Has the processor start to load what will soon be read. */
static inline void
prefetch_memory(const void *start, Size size)
{
#ifdef __GNUC__
	for (Size offset = 0; offset < size; offset += 64)
		__builtin_prefetch((const char *) start + offset);
#endif
}

#endif
