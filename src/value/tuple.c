/*
 * tuple.c
 *	  heap_form_tuple() without its allocation.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/memutils.h"

#include "value/tuple.h"

void
tuple_form(HeapTuple tuple, TupleDesc desc, Datum *values, bool *nulls, Arena *arena)
{
	bool has_nulls = memchr(nulls, true, desc->natts) != NULL;
	Size header_size = MAXALIGN(SizeofHeapTupleHeader + (has_nulls ? BITMAPLEN(desc->natts) : 0));
	Size data_size = heap_compute_data_size(desc, values, nulls);
	HeapTupleHeader header;

	if (!AllocSizeIsValid(header_size + data_size))
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("row is too big: size %zu", header_size + data_size));
	header = memset(arena_alloc(arena, header_size + data_size), 0, header_size + data_size);
	ItemPointerSetInvalid(&header->t_ctid);
	HeapTupleHeaderSetNatts(header, desc->natts);
	header->t_hoff = (uint8) header_size;
	heap_fill_tuple(desc, values, nulls, (char *) header + header_size, data_size,
					&header->t_infomask, has_nulls ? header->t_bits : NULL);

	tuple->t_len = (uint32) (header_size + data_size);
	tuple->t_data = header;
}
