/*
 * xml_array.c
 *	  Makes array literals of repeated children, which may come in any order.
 *
 * Values are added from within libxml2's callbacks, where no error may be raised.
 */
#include "postgres.h"

#include "access/htup_details.h"

#include "read/framing.h"
#include "read/xml_array.h"
#include "read/xml_tag.h"

#define NULL_ELEMENT "NULL"

struct XmlArray
{
	const MapKey *key;
	const KeySlot *slot;
	int count;
	Size size;
	Field literal;
	char *next; /* in the literal */
};

typedef struct ArrayValue
{
	XmlArray *array;
	Field text;
	bool is_wrapped; /* it is a child of the element that names the column */
} ArrayValue;

struct XmlArrays
{
	MemoryContext context;
	ArrayValue *values;
	int value_count;
	int capacity;
	int array_count;
	XmlArray arrays[2 * MaxHeapAttributeNumber]; /* an exact name may follow a loose one */
};

XmlArrays *
xml_arrays_create(void)
{
	XmlArrays *arrays = palloc0(sizeof(XmlArrays));

	arrays->context = CurrentMemoryContext;
	arrays->capacity = 64;
	arrays->values = palloc(sizeof(ArrayValue) * arrays->capacity);
	return arrays;
}

void
xml_arrays_reset(XmlArrays *arrays)
{
	arrays->value_count = arrays->array_count = 0;
}

XmlArray *
xml_arrays_find(XmlArrays *arrays, const MapKey *key)
{
	for (int i = arrays->array_count - 1; i >= 0; i--)
	{
		if (arrays->arrays[i].key == key)
			return &arrays->arrays[i];
	}
	return NULL;
}

XmlArray *
xml_arrays_begin(XmlArrays *arrays, const MapKey *key, const KeySlot *slot)
{
	arrays->arrays[arrays->array_count] = (XmlArray){key, slot};
	return &arrays->arrays[arrays->array_count++];
}

/* Returns NULL if memory has run out. */
Field *
xml_arrays_add(XmlArrays *arrays, XmlArray *array, bool is_wrapped)
{
	if (arrays->value_count == arrays->capacity)
	{
		Size size = sizeof(ArrayValue) * arrays->capacity;
		ArrayValue *values = MemoryContextAllocExtended(arrays->context, 2 * size,
														MCXT_ALLOC_HUGE | MCXT_ALLOC_NO_OOM);

		if (values == NULL)
			return NULL;
		memcpy(values, arrays->values, size);
		pfree(arrays->values);
		arrays->values = values;
		arrays->capacity *= 2;
	}
	array->count++;
	arrays->values[arrays->value_count] = (ArrayValue){array, .is_wrapped = is_wrapped};
	return &arrays->values[arrays->value_count++].text;
}

void
xml_arrays_drop_last(XmlArrays *arrays)
{
	arrays->values[--arrays->value_count].array->count--;
}

/* A lone child may be nil or empty, or hold all of the array, as xml_writer's does. */
static bool
is_whole_array(const ArrayValue *value)
{
	Field text = value->text;
	uint32 start;

	if (value->array->count > 1 || value->is_wrapped)
		return false;
	if (text.text == NULL || framing_is_blank(text.text, text.length))
		return true;
	start = scan_past_spaces(text.text, 0, text.length);
	return (text.text[start] == '{' || text.text[start] == '[') &&
		   text.text[scan_before_spaces(text.text, start, text.length) - 1] == '}';
}

static void
append_value(const ArrayValue *value, Arena *scratch)
{
	XmlArray *array = value->array;
	bool is_first = array->next == NULL;

	if (is_first)
		array->literal.text = array->next = arena_alloc(scratch, array->size + INPUT_PADDING);
	*array->next++ = is_first ? '{' : ',';
	array->next = value->text.text != NULL ? framing_append_element(array->next, value->text) :
											 stpcpy(array->next, NULL_ELEMENT);
	*array->next = '}';
	array->literal.length = (int) (array->next + 1 - array->literal.text);
}

void
xml_arrays_spell(XmlArrays *arrays, Arena *scratch)
{
	ArrayValue *end = arrays->values + arrays->value_count;

	for (ArrayValue *value = arrays->values; value < end; value++)
	{
		xml_tag_trim(&value->text, value->array->slot->element_type);
		value->array->size += 2 * (Size) value->text.length + strlen(NULL_ELEMENT ",}");
	}
	for (ArrayValue *value = arrays->values; value < end; value++)
	{
		if (is_whole_array(value))
		{
			value->array->literal = value->text;
			xml_tag_trim(&value->array->literal, value->array->slot->type);
		}
		else
			append_value(value, scratch);
	}

	/* Of two for one column, the later has the exact name. */
	for (int i = 0; i < arrays->array_count; i++)
		*arrays->arrays[i].slot->field = arrays->arrays[i].literal;
}
