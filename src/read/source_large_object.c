/*
 * source_large_object.c
 *	  Reads a large object, through the functions that SQL would call.
 *
 * They check the rights.  No snapshot may outlive a chunk, so each read takes its
 * own, and a change between two of them is noticed at the end, as for a file.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_largeobject.h"
#include "libpq/libpq-fs.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "read/hash.h"
#include "read/source.h"

typedef struct LargeObject
{
	Source base;
	Oid object;
	int64 size;
} LargeObject;

/* Any write gives a page another xmin. */
static uint64
find_version(Oid object)
{
	Relation pages = table_open(LargeObjectRelationId, AccessShareLock);
	uint64 version = 0;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple page;

	ScanKeyInit(&key, Anum_pg_largeobject_loid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(object));
	scan = systable_beginscan(pages, LargeObjectLOidPNIndexId, true, GetActiveSnapshot(), 1, &key);
	while (HeapTupleIsValid(page = systable_getnext(scan)))
	{
		TransactionId writer = HeapTupleHeaderGetRawXmin(page->t_data);

		CHECK_FOR_INTERRUPTS();
		version += hash_more(0, &writer, sizeof(writer));
	}
	systable_endscan(scan);
	table_close(pages, AccessShareLock);
	return version;
}

static int
read_large_object(Source *source, int64 offset, char *buffer, int size, bool is_peek)
{
	LargeObject *large = (LargeObject *) source;
	bytea *bytes;
	int count;

	PushActiveSnapshot(GetTransactionSnapshot());
	bytes = DatumGetByteaP(DirectFunctionCall3(be_lo_get_fragment, ObjectIdGetDatum(large->object),
											   Int64GetDatum(Min(offset, large->size)),
											   Int32GetDatum(size)));
	count = (int) VARSIZE(bytes) - VARHDRSZ;
	memcpy(buffer, VARDATA(bytes), count);
	pfree(bytes);
	source->reached = offset + count;
	if (count < size && find_version(large->object) != large->base.version)
		source_report_change(source);
	PopActiveSnapshot();
	return count;
}

static int64
size_of_large_object(Source *source)
{
	return ((LargeObject *) source)->size;
}

Source *
source_open_large_object(Oid object, const char *name)
{
	LargeObject *large = palloc(sizeof(LargeObject));
	Datum descriptor;

	*large = (LargeObject){{read_large_object, size_of_large_object, name}, object};
	PushActiveSnapshot(GetTransactionSnapshot());
	descriptor = DirectFunctionCall2(be_lo_open, ObjectIdGetDatum(object), Int32GetDatum(INV_READ));
	large->size = DatumGetInt64(
		DirectFunctionCall3(be_lo_lseek64, descriptor, Int64GetDatum(0), Int32GetDatum(SEEK_END)));
	(void) DirectFunctionCall1(be_lo_close, descriptor);
	large->base.version = find_version(object);
	PopActiveSnapshot();
	return &large->base;
}
