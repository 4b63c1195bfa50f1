/*
 * row_image.c
 *	  Images are a list of types, and then rows: each a bitmap of its nulls, and its values.
 *
 * A value has the form that it has in a table, which pg_upgrade keeps.  It is aligned only
 * if it must be to be used where it lies.  A value that may hold an OID, which a dump does
 * not keep, is stored as its text.  The rest are of built-in types, and the list names
 * those: by the time they are read, a column's type name may mean another.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/transam.h"
#include "access/tupmacs.h"
#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "value/canonical.h"
#include "value/row_image.h"

/* It precedes the types, and differs with the order of bytes too. */
#define MACHINE_MARK ((uint16) (MAXIMUM_ALIGNOF << BITS_PER_BYTE | FLOAT8PASSBYVAL))

/* The kinds of the values that are passed by value are their lengths. */
typedef enum ValueKind
{
	KIND_PACKABLE = -3, /* a varlena that may have a one-byte header */
	KIND_VARLENA,
	KIND_FIXED,
} ValueKind;

typedef struct StoredColumn
{
	int8 kind;
	uint8 alignment;
	int16 length;
} StoredColumn;

struct RowCodec
{
	TupleDesc desc;
	StoredColumn *columns;
	uint16 *head;
	int head_size;
	int bitmap_size;
	Size fixed_bound;	/* on the size of all but the varlenas themselves */
	List *varlenas;		/* the indexes of such columns */
	List *as_text;		/* and of those that are stored as text */
	bool has_rich_text; /* one of those is more than an enum's label */

	/* The row that has been prepared */
	Datum *values;
	const bool *nulls;
	Size bound;
};

static bool
may_hold_oid(Oid type)
{
	Oid element = get_element_type(type);

	type = OidIsValid(element) ? element : type;
	return type >= FirstGenbkiObjectId || type == ACLITEMOID || type_is_rowtype(type) ||
		   (type != INT4OID && IsBinaryCoercible(type, OIDOID));
}

static StoredColumn
describe_column(Oid type)
{
	int16 length;
	bool by_value;
	char alignment;

	get_typlenbyvalalign(type, &length, &by_value, &alignment);
	return (StoredColumn){by_value								   ? length :
						  length > 0							   ? KIND_FIXED :
						  get_typstorage(type) == TYPSTORAGE_PLAIN ? KIND_VARLENA :
																	 KIND_PACKABLE,
						  by_value ? 1 : att_align_nominal(1, alignment), length};
}

RowCodec *
row_image_codec(TupleDesc desc)
{
	RowCodec *codec = palloc(sizeof(RowCodec));
	int head_size = (int) sizeof(uint16) * (desc->natts + 2);

	*codec = (RowCodec){desc,
						palloc(sizeof(StoredColumn) * desc->natts),
						palloc(head_size),
						head_size,
						desc->natts / BITS_PER_BYTE + 1,
						.values = palloc(sizeof(Datum) * desc->natts)};
	codec->fixed_bound = codec->bitmap_size;
	codec->head[0] = MACHINE_MARK;
	codec->head[1] = (uint16) desc->natts;
	for (int i = 0; i < desc->natts; i++)
	{
		Oid type = getBaseType(TupleDescAttr(desc, i)->atttypid);
		bool as_text = may_hold_oid(type) || get_typlen(type) < -1;
		StoredColumn column = codec->columns[i] = describe_column(as_text ? TEXTOID : type);

		codec->head[i + 2] = (uint16) (as_text ? TEXTOID : type);
		codec->fixed_bound += column.alignment - 1 + Max(column.length, 0);
		if (column.length < 0)
			codec->varlenas = lappend_int(codec->varlenas, i);
		if (as_text)
			codec->as_text = lappend_int(codec->as_text, i);
		codec->has_rich_text |= as_text && !type_is_enum(type);
	}
	return codec;
}

/* Do the values that are read all lie within the images? */
bool
row_image_reads_in_place(const RowCodec *codec)
{
	return codec->as_text == NIL;
}

static void
convert_to_text(RowCodec *codec)
{
	int level = codec->has_rich_text ? canonical_begin() : 0;
	ListCell *cell;

	foreach(cell, codec->as_text)
	{
		int i = lfirst_int(cell);

		if (!codec->nulls[i])
			codec->values[i] = CStringGetTextDatum(
				canonical_text(codec->values[i], TupleDescAttr(codec->desc, i)->atttypid));
	}
	if (codec->has_rich_text)
		canonical_end(level);
}

/* Takes the row for row_image_put(), and returns the most that it can add to other rows. */
Size
row_image_prepare(RowCodec *codec, const Datum *values, const bool *nulls)
{
	Size bound = codec->fixed_bound;

	memcpy(codec->values, values, sizeof(Datum) * codec->desc->natts);
	codec->nulls = nulls;
	if (codec->as_text != NIL)
		convert_to_text(codec);
	for (int n = 0; n < list_length(codec->varlenas); n++)
	{
		int i = list_nth_int(codec->varlenas, n);
		struct varlena *value = (struct varlena *) DatumGetPointer(codec->values[i]);

		if (nulls[i])
			continue;
		if (unlikely(VARATT_IS_EXTERNAL(value)))
			codec->values[i] = PointerGetDatum(value = detoast_external_attr(value));
		bound += VARSIZE_ANY(value);
	}
	return codec->bound = bound;
}

/* Padding is zeros, which no one-byte header is.  Returns the place after the value. */
static inline char *
put_aligned(char *place, StoredColumn column, const char *value, Size size)
{
	while (((uintptr_t) place & (column.alignment - 1)) != 0)
		*place++ = 0;
	return (char *) memcpy(place, value, size) + size;
}

static inline char *
put_value(char *place, StoredColumn column, Datum value)
{
	const char *source = DatumGetPointer(value);
	Size size;

	switch (column.kind)
	{
		case sizeof(char):
			*place = DatumGetChar(value);
			return place + sizeof(char);
		case sizeof(int16):
			return (char *) memcpy(place, &(int16){DatumGetInt16(value)}, sizeof(int16)) +
				   sizeof(int16);
		case sizeof(int32):
			return (char *) memcpy(place, &(int32){DatumGetInt32(value)}, sizeof(int32)) +
				   sizeof(int32);
		case KIND_FIXED:
			return put_aligned(place, column, source, column.length);
		case KIND_PACKABLE:
			if (VARATT_IS_SHORT(source))
				return (char *) memcpy(place, source, VARSIZE_SHORT(source)) +
					   VARSIZE_SHORT(source);
			if (!VARATT_CAN_MAKE_SHORT(source))
				return put_aligned(place, column, source, VARSIZE(source));
			size = VARATT_CONVERTED_SHORT_SIZE(source);
			SET_VARSIZE_SHORT(place, size);
			memcpy(place + VARHDRSZ_SHORT, source + VARHDRSZ, size - VARHDRSZ_SHORT);
			return place + size;
		case KIND_VARLENA:
			return put_aligned(place, column, source, VARSIZE_ANY(source));
		default:
			return (char *) memcpy(place, &value, sizeof(Datum)) + sizeof(Datum);
	}
}

void
row_image_put(const RowCodec *codec, StringInfo images)
{
	const StoredColumn *columns = codec->columns;
	const Datum *values = codec->values;
	const bool *nulls = codec->nulls;
	int count = codec->desc->natts;
	char *bitmap;
	char *place;

	if (unlikely(images->len == 0))
		appendBinaryStringInfo(images, (char *) codec->head, codec->head_size);
	if (unlikely(codec->bound >= (Size) (images->maxlen - images->len)))
		enlargeStringInfo(images, (int) Min(codec->bound, MaxAllocSize));
	bitmap = memset(images->data + images->len, 0, codec->bitmap_size);
	place = bitmap + codec->bitmap_size;
	for (int i = 0; i < count; i++)
	{
		if (nulls[i])
			bitmap[i / BITS_PER_BYTE] |= (char) (1 << i % BITS_PER_BYTE);
		else
			place = put_value(place, columns[i], values[i]);
	}
	images->len = (int) (place - images->data);
}

void
row_image_append(RowCodec *codec, StringInfo images, const Datum *values, const bool *nulls)
{
	(void) row_image_prepare(codec, values, nulls);
	row_image_put(codec, images);
}

/* Before their rows are read from a cursor that is not 0.  Moves one that is to the first. */
void
row_image_open(const RowCodec *codec, StringInfo images)
{
	if (images->len < (int) sizeof(uint16) || *(uint16 *) images->data != MACHINE_MARK)
		ereport(ERROR,
				errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("cannot read the rows that the step has stored"),
				errdetail("They may have been written on another kind of machine."));
	if (images->len <= codec->head_size || memcmp(images->data, codec->head, codec->head_size) != 0)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot read the rows that the step has stored"),
				errdetail("The type of a column has been replaced by another of that name."));
	images->cursor = Max(images->cursor, codec->head_size);
}

/* Returns the place after the value. */
static inline const char *
get_value(const char *place, StoredColumn column, Datum *value)
{
	int16 half;
	int32 word;

	switch (column.kind)
	{
		case sizeof(char):
			*value = CharGetDatum(*place);
			return place + sizeof(char);
		case sizeof(int16):
			*value = Int16GetDatum(*(int16 *) memcpy(&half, place, sizeof(half)));
			return place + sizeof(half);
		case sizeof(int32):
			*value = Int32GetDatum(*(int32 *) memcpy(&word, place, sizeof(word)));
			return place + sizeof(word);
		case KIND_FIXED:
			place = (const char *) TYPEALIGN(column.alignment, place);
			*value = PointerGetDatum(place);
			return place + column.length;
		case KIND_PACKABLE:
		case KIND_VARLENA:
			if (!VARATT_IS_SHORT(place))
				place = (const char *) TYPEALIGN(column.alignment, place);
			*value = PointerGetDatum(place);
			return place + (VARATT_IS_SHORT(place) ? VARSIZE_SHORT(place) : VARSIZE(place));
		default:
			memcpy(value, place, sizeof(Datum));
			return place + sizeof(Datum);
	}
}

/* The constraints of a domain within the value may run queries. */
static void
convert_from_text(const RowCodec *codec, Datum *values, const bool *nulls)
{
	ListCell *cell;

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

/* Reads the row at the cursor, and moves that on.  The values may point into the images. */
void
row_image_read(const RowCodec *codec, StringInfo images, Datum *values, bool *nulls)
{
	const StoredColumn *columns = codec->columns;
	int count = codec->desc->natts;
	const char *bitmap;
	const char *place;

	if (unlikely(images->cursor == 0))
		row_image_open(codec, images);
	bitmap = images->data + images->cursor;
	place = bitmap + codec->bitmap_size;
	for (int i = 0; i < count; i++)
	{
		nulls[i] = bitmap[i / BITS_PER_BYTE] >> i % BITS_PER_BYTE & 1;
		if (nulls[i])
			values[i] = 0;
		else
			place = get_value(place, columns[i], &values[i]);
	}
	images->cursor = (int) (place - images->data);
	if (codec->as_text != NIL)
		convert_from_text(codec, values, nulls);
}
