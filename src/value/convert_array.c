/*
 * convert_array.c
 *	  Direct conversion to an array of one dimension, whose elements have one.
 *
 * Bounds, nulls, backslashes and most white space are left to array_in().
 */
#include "postgres.h"

#include "access/tupmacs.h"
#include "lib/stringinfo.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "value/convert_internal.h"
#include "value/swar.h"

typedef struct ArrayConverter
{
	Converter *element;
	Oid element_type;
	int alignment;
	Arena scratch; /* for the elements */
	StringInfoData data;
} ArrayConverter;

/* Finds the first byte that may mean something to array_in(). */
static inline const char *
find_mark(const char *text, const char *end, bool is_quoted)
{
	for (; text < end; text += 8)
	{
		uint64 word = swar_load(text);
		uint64 marks = swar_find(word, '"') | swar_find(word, '\\');

		if (!is_quoted)
			marks |= swar_find_below(word, ' ' + 1) | swar_find(word, ',') | swar_find(word, '{') |
					 swar_find(word, '}');
		if (marks != 0)
			return Min(text + pg_rightmost_one_pos64(marks) / 8, end);
	}
	return end;
}

static inline bool
append_element(ArrayConverter *array, const char *text, int length)
{
	Converter *element = array->element;
	Datum value;
	int size;
	int aligned;
	char *place;

	if (!convert_directly(element, text, length, &array->scratch, &value))
		return false;
	size = element->typlen > 0 ? element->typlen : convert_unpacked_size(value);
	aligned = TYPEALIGN(array->alignment, size);
	if (unlikely(aligned >= array->data.maxlen - array->data.len))
	{
		if (aligned > CONVERT_MAX_COMPOSITE - array->data.len)
			return false;
		enlargeStringInfo(&array->data, aligned);
	}
	place = array->data.data + array->data.len;
	array->data.len += aligned;

	if (aligned > size)
		memset(place + size, 0, aligned - size);
	if (element->typbyval)
		store_att_byval(place, value, size);
	else if (element->typlen > 0)
		memcpy(place, DatumGetPointer(value), size);
	else
		convert_unpack(value, place);
	return true;
}

/* Returns the number of elements before the closing brace at the end, or 0 to decline. */
static inline int
append_elements(ArrayConverter *array, const char *text, const char *end)
{
	for (int count = 1;; count++)
	{
		const char *start = text + (*text == ' ');
		bool is_quoted = *start == '"';
		int length;

		start += is_quoted;
		text = find_mark(start, end, is_quoted);
		length = (int) (text - start);
		if (is_quoted ? *text++ != '"' :
						length == 0 || (length == 4 && (start[0] | 0x20) == 'n' &&
										pg_strncasecmp(start, "null", 4) == 0))
			return 0;
		if (!append_element(array, start, length))
			return 0;
		if (text == end)
			return count;
		if (*text++ != ',')
			return 0;
	}
}

static bool
convert_array(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	ArrayConverter *array = converter->detail;
	int count = 0;
	int header_size = sizeof(ArrayType);
	ArrayType *built;

	if (length < 2 || length > CONVERT_MAX_COMPOSITE || text[0] != '{' || text[length - 1] != '}')
		return false;
	array->data.len = 0;
	if (array->scratch.size > 0)
		arena_reset(&array->scratch);
	if (length > 2)
	{
		count = append_elements(array, text + 1, text + length - 1);
		if (count == 0)
			return false;
		header_size = ARR_OVERHEAD_NONULLS(1);
	}

	built = arena_alloc(arena, header_size + array->data.len);
	*built = (ArrayType){.ndim = count > 0, .elemtype = array->element_type};
	SET_VARSIZE(built, header_size + array->data.len);
	if (count > 0)
	{
		ARR_DIMS(built)[0] = count;
		ARR_LBOUND(built)[0] = 1;
		memcpy(ARR_DATA_PTR(built), array->data.data, array->data.len);
	}
	*result = PointerGetDatum(built);
	return true;
}

DirectConversion
convert_choose_array(Converter *converter, Oid type)
{
	Oid input;
	Oid element_type;
	Converter *element;
	ArrayConverter *array;
	int16 typlen;
	bool typbyval;
	char typalign;

	getTypeInputInfo(type, &input, &element_type);
	if (input != F_ARRAY_IN)
		return NULL;

	/* Whatever type has a direct conversion has the comma for a delimiter. */
	element = converter_create(element_type, converter->typmod, &(Spelling){.is_strict = true});
	if (element->direct == convert_decline)
		return NULL;
	get_typlenbyvalalign(element_type, &typlen, &typbyval, &typalign);
	converter->detail = array = palloc(sizeof(ArrayConverter));
	*array = (ArrayConverter){element, element_type, att_align_nominal(1, typalign)};
	arena_init(&array->scratch);
	initStringInfo(&array->data);
	return convert_array;
}
