/*
 * key_map.h
 *	  Matches the keys in items that name their own fields, as JSON's and XML's do.
 */
#ifndef BATCH_KEY_MAP_H
#define BATCH_KEY_MAP_H

#include "read/format.h"

typedef struct KeyMap KeyMap;
typedef struct MapKey MapKey;

/* Where an item's value for a column goes */
typedef struct KeySlot
{
	Field *field;
	Oid type;		  /* under any domain */
	Oid element_type; /* the same, if it is an array */

	/* Private */
	MapKey *key; /* that has filled it from the current item */
	bool is_sampled;
	bool takes_default;
} KeySlot;

/* What a format says of itself */
typedef struct KeyFormat
{
	Oid item_type;						/* of _item, unless a column says otherwise */
	int encoding;						/* of the keys */
	bool last_wins;						/* if an item repeats a key; else that is an error */
	const char *hint;					/* for items that name no column */
	char *(*unescape)(const char *key); /* may be NULL */
} KeyFormat;

extern KeyMap *key_map_create(const WantedColumns *wanted, KeyFormat format);
extern int key_map_field_count(const KeyMap *map);
extern Layout *key_map_sample(KeyMap *map, Format *format, Input *input);

/*
 * For split().  key_map_find() returns NULL for a key that must be learned, and
 * key_map_claim() for one whose value is not wanted.  Neither raises an error.
 */
extern Field *key_map_begin_item(KeyMap *map, Field *fields);
extern MapKey *key_map_find(KeyMap *map, const char *name, int length);
extern MapKey *key_map_learn(KeyMap *map, const char *name, int length);
extern KeySlot *key_map_claim(KeyMap *map, MapKey *key);
extern ErrorData *key_map_end_item(KeyMap *map);

#endif
