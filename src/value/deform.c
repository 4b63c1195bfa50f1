/*
 * deform.c
 *	  Does what heap_deform_tuple() does, with each column's decisions made beforehand.
 */
#include "postgres.h"

#include "value/deform.h"

typedef struct Attribute
{
	int16 length;
	uint8 padding; /* its alignment, less one */
	bool is_by_value;
} Attribute;

struct Deformer
{
	int count;
	Attribute attributes[FLEXIBLE_ARRAY_MEMBER];
};

Deformer *
deformer_create(TupleDesc desc)
{
	Deformer *deformer = palloc(offsetof(Deformer, attributes) + sizeof(Attribute) * desc->natts);

	deformer->count = desc->natts;
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		deformer->attributes[i] = (Attribute){column->attlen,
											  (uint8) (att_align_nominal(1, column->attalign) - 1),
											  column->attbyval};
	}
	return deformer;
}

/*
 * The tuple must have all of the columns.  Values that are passed by reference point into
 * the copy.  That is not read, as the processor would wait for it to be written.
 */
void
deform_tuple(const Deformer *deformer, HeapTupleHeader tuple, const char *copy, Datum *values,
			 bool *nulls)
{
	const char *data = (char *) tuple;
	const bits8 *present = tuple->t_infomask & HEAP_HASNULL ? tuple->t_bits : NULL;
	Size offset = tuple->t_hoff;
	int count = deformer->count;

	for (int i = 0; i < count; i++)
	{
		Attribute column = deformer->attributes[i];

		if (present != NULL && att_isnull(i, present))
		{
			values[i] = 0;
			nulls[i] = true;
			continue;
		}
		nulls[i] = false;
		if (column.length < 0 && VARATT_IS_1B(data + offset))
		{
			values[i] = PointerGetDatum(copy + offset);
			offset += VARSIZE_1B(data + offset);
			continue;
		}
		offset = (offset + column.padding) & ~(Size) column.padding;
		values[i] = column.is_by_value ? fetch_att(data + offset, true, column.length) :
										 PointerGetDatum(copy + offset);
		offset += column.length < 0 ? VARSIZE_4B(data + offset) : column.length;
	}
}
