/*
 * xml_item.h
 *	  Splits one XML element into fields.
 */
#ifndef BATCH_XML_ITEM_H
#define BATCH_XML_ITEM_H

#include "read/key_map.h"

typedef struct XmlItemParser XmlItemParser;

/* It goes with the current memory context. */
extern XmlItemParser *xml_item_parser_create(KeyMap *keys, Arena *scratch);

/* The text is in UTF8, and the fields are in the server's encoding. */
extern ErrorData *xml_item_split(XmlItemParser *parser, Field text, Field *fields);

#endif
