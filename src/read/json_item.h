/*
 * json_item.h
 *	  Splits one JSON value into fields.
 */
#ifndef BATCH_JSON_ITEM_H
#define BATCH_JSON_ITEM_H

#include "read/key_map.h"

/* The text is in the server's encoding.  These return NULL, or why it is malformed. */
extern ErrorData *json_item_split(Field text, KeyMap *keys, Arena *scratch, Field *fields);
extern ErrorData *json_item_unquote(Field *string, Arena *scratch);

#endif
