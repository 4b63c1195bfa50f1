/*
 * dense_keys.h
 *	  Finds the end of a range by addition, where most of its keys exist.
 */
#ifndef BATCH_DENSE_KEYS_H
#define BATCH_DENSE_KEYS_H

#include "read/keyset_state.h"

extern KeyValue dense_keys_jump(Keyset *keyset, KeyRange range, int64 count);
extern bool dense_keys_count(Keyset *keyset, KeyRange range);

#endif
