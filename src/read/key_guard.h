/*
 * key_guard.h
 *	  Fails a step that puts rows ahead of itself in its source.
 */
#ifndef BATCH_KEY_GUARD_H
#define BATCH_KEY_GUARD_H

#include "exec/key_range.h"
#include "read/row_source.h"

typedef struct KeyGuard KeyGuard;

extern KeyGuard *key_guard_create(const RowSource *source);
extern void key_guard_check(KeyGuard *guard, KeyRange chunk, KeyValue highest);

#endif
