/*
 * key_probe.h
 *	  Predicts violations of unique and foreign keys.
 */
#ifndef BATCH_KEY_PROBE_H
#define BATCH_KEY_PROBE_H

#include "nodes/execnodes.h"

typedef struct KeySet KeySet;
typedef struct KeyProbe KeyProbe;

extern KeySet *key_set_create(int expected_count);

extern List *key_probe_begin_all(ResultRelInfo *target, EState *estate);
extern bool key_probe_fails(KeyProbe *probe, TupleTableSlot *row, EState *estate, KeySet *seen);
extern void key_probe_end(KeyProbe *probe);

#endif
