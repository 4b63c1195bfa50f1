/*
 * row_image.c
 *	  A row is stored as its lengths, its types and a heap tuple, each aligned.
 *
 * That is the format that pg_upgrade keeps.  A value that may hold an OID, which
 * a dump does not keep, is stored as its text.  The rest are of built-in types, and
 * a row names those: by the time it is read, a column's type name may mean another.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "value/canonical.h"
#include "value/row_image.h"

/* Of the tuple and of the types */
#define LENGTHS_SIZE (2 * sizeof(uint32))

struct RowCodec
{
	TupleDesc desc;
	TupleDesc stored;
	uint16 *types; /* of the stored columns */
	uint32 types_size;
	List *as_text; /* the indexes of such columns */
	Datum *values;
	bool has_rich_text; /* one of those is more than an enum's label */
};

static bool
may_hold_oid(Oid type)
{
	Oid element = get_element_type(type);

	type = OidIsValid(element) ? element : type;
	return type >= FirstGenbkiObjectId || type == ACLITEMOID || type_is_rowtype(type) ||
		   (type != INT4OID && IsBinaryCoercible(type, OIDOID));
}

RowCodec *
row_image_codec(TupleDesc desc)
{
	RowCodec *codec = palloc(sizeof(RowCodec));

	*codec = (RowCodec){desc,
						CreateTemplateTupleDesc(desc->natts),
						palloc(sizeof(uint16) * desc->natts),
						sizeof(uint16) * desc->natts,
						NIL,
						palloc(sizeof(Datum) * desc->natts)};
	for (int i = 0; i < desc->natts; i++)
	{
		Oid type = getBaseType(TupleDescAttr(desc, i)->atttypid);
		bool as_text = may_hold_oid(type);

		TupleDescInitEntry(codec->stored, (AttrNumber) (i + 1), NULL, as_text ? TEXTOID : type, -1,
						   0);
		codec->types[i] = (uint16) TupleDescAttr(codec->stored, i)->atttypid;
		if (as_text)
			codec->as_text = lappend_int(codec->as_text, i);
		codec->has_rich_text |= as_text && !type_is_enum(type);
	}
	return codec;
}

static void
append_aligned(StringInfo images, const void *data, uint32 length)
{
	appendBinaryStringInfo(images, data, (int) length);
	appendStringInfoSpaces(images, (int) (MAXALIGN(length) - length));
}

void
row_image_append(RowCodec *codec, StringInfo images, const Datum *values, bool *nulls)
{
	int level = codec->has_rich_text ? canonical_begin() : 0;
	HeapTuple tuple;
	ListCell *cell;

	memcpy(codec->values, values, sizeof(Datum) * codec->desc->natts);
	foreach(cell, codec->as_text)
	{
		int i = lfirst_int(cell);

		if (!nulls[i])
			codec->values[i] = CStringGetTextDatum(
				canonical_text(values[i], TupleDescAttr(codec->desc, i)->atttypid));
	}
	if (codec->has_rich_text)
		canonical_end(level);
	tuple = heap_form_tuple(codec->stored, codec->values, nulls);
	if (HeapTupleHasExternal(tuple))
		tuple = toast_flatten_tuple(tuple, codec->stored);
	append_aligned(images, (uint32[]){tuple->t_len, codec->types_size}, LENGTHS_SIZE);
	append_aligned(images, codec->types, codec->types_size);
	append_aligned(images, tuple->t_data, tuple->t_len);
}

/* Reads the row at the cursor, and moves that on.  The values may point into the images. */
void
row_image_read(const RowCodec *codec, StringInfo images, Datum *values, bool *nulls)
{
	char *start = images->data + images->cursor;
	const uint32 *lengths = (uint32 *) start;
	Size header = MAXALIGN(LENGTHS_SIZE) + MAXALIGN((Size) lengths[1]);
	Size size = header + MAXALIGN((Size) lengths[0]);
	HeapTupleData tuple = {.t_len = lengths[0]};
	ListCell *cell;

	if (size > (Size) (images->len - images->cursor))
		ereport(ERROR,
				errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("cannot read the rows that the step has stored"),
				errdetail("They may have been written on another kind of machine."));
	if (lengths[1] != codec->types_size ||
		memcmp(start + MAXALIGN(LENGTHS_SIZE), codec->types, codec->types_size) != 0)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot read the rows that the step has stored"),
				errdetail("The type of a column has been replaced by another of that name."));
	tuple.t_data = (HeapTupleHeader) (start + header);
	images->cursor += (int) size;

	heap_deform_tuple(&tuple, codec->stored, values, nulls);

	/* The constraints of a domain within the value may run queries. */
	if (codec->has_rich_text)
		PushActiveSnapshot(GetTransactionSnapshot());
	foreach(cell, codec->as_text)
	{
		int i = lfirst_int(cell);
		Form_pg_attribute column = TupleDescAttr(codec->desc, i);

		if (!nulls[i])
			values[i] = canonical_value(TextDatumGetCString(values[i]), column->atttypid,
										column->atttypmod);
	}
	if (codec->has_rich_text)
		PopActiveSnapshot();
}
