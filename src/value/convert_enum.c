/*
 * convert_enum.c
 *	  Direct conversion to an enum, by the labels that it had when the converter was made.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_enum.h"
#include "port/pg_bitutils.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "value/convert_internal.h"
#include "value/swar.h"

typedef struct Label
{
	Oid value; /* InvalidOid in a free place */
	int length;
	uint64 hash;
	NameData text;
} Label;

typedef struct EnumLabels
{
	uint32 mask;
	Label places[FLEXIBLE_ARRAY_MEMBER]; /* a hash table, at most a quarter full */
} EnumLabels;

/* The factor is odd, so no two texts that are shorter than a word have the same hash. */
static inline uint64
hash_label(const char *text, int length)
{
	const uint64 factor = UINT64CONST(0x9E3779B97F4A7C15);
	uint64 hash = 0;

	for (; length >= 8; text += 8, length -= 8)
		hash = pg_bswap64((hash ^ swar_load(text)) * factor);
	return pg_bswap64((hash ^ swar_first(swar_load(text), length)) * factor);
}

static inline Label *
find_place(EnumLabels *labels, const char *text, int length, uint64 hash)
{
	for (uint32 index = (uint32) hash;; index++)
	{
		Label *place = &labels->places[index & labels->mask];

		if (!OidIsValid(place->value) ||
			(place->hash == hash && place->length == length &&
			 (length < 8 || memcmp(NameStr(place->text), text, length) == 0)))
			return place;
	}
}

static bool
convert_enum(Converter *converter, const char *text, int length, Arena *arena, Datum *result)
{
	Oid value = find_place(converter->detail, text, length, hash_label(text, length))->value;

	*result = ObjectIdGetDatum(value);
	return OidIsValid(value);
}

DirectConversion
convert_choose_enum(Converter *converter, Oid type)
{
	CatCList *list;
	EnumLabels *labels;
	uint32 size;

	if (!type_is_enum(type))
		return NULL;
	list = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
	size = pg_nextpower2_32(4 * list->n_members + 1);
	converter->detail = labels = palloc0(offsetof(EnumLabels, places) + sizeof(Label) * size);
	labels->mask = size - 1;
	for (int i = 0; i < list->n_members; i++)
	{
		Form_pg_enum label = (Form_pg_enum) GETSTRUCT(&list->members[i]->tuple);
		int length = (int) strlen(NameStr(label->enumlabel));
		uint64 hash = hash_label(NameStr(label->enumlabel), length);

		/* The input function refuses a label that this transaction has added. */
		if (!EnumUncommitted(label->oid))
			*find_place(labels, NameStr(label->enumlabel), length,
						hash) = (Label){label->oid, length, hash, label->enumlabel};
	}
	ReleaseSysCacheList(list);
	return convert_enum;
}
