/*
 * xml_array.h
 *	  Gathers the values that an XML item has for its array columns.
 */
#ifndef BATCH_XML_ARRAY_H
#define BATCH_XML_ARRAY_H

#include "read/key_map.h"
#include "value/arena.h"

typedef struct XmlArrays XmlArrays;
typedef struct XmlArray XmlArray;

extern XmlArrays *xml_arrays_create(void);
extern void xml_arrays_reset(XmlArrays *arrays);

/* These raise no error.  A new value is NULL, and stays in place only until the next is added. */
extern XmlArray *xml_arrays_find(XmlArrays *arrays, const MapKey *key);
extern XmlArray *xml_arrays_begin(XmlArrays *arrays, const MapKey *key, const KeySlot *slot);
extern Field *xml_arrays_add(XmlArrays *arrays, XmlArray *array, bool is_wrapped);
extern void xml_arrays_drop_last(XmlArrays *arrays);

/* Gives each array's field its literal. */
extern void xml_arrays_spell(XmlArrays *arrays, Arena *scratch);

#endif
