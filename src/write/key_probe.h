/*
 * key_probe.h
 *	  Predicts violations of unique and foreign keys.
 */
#ifndef BATCH_KEY_PROBE_H
#define BATCH_KEY_PROBE_H

#include "nodes/execnodes.h"

typedef struct KeySet KeySet;
typedef struct KeyProbe KeyProbe;

/* What a unique index probably has to say of a row; the later, the more it matters */
typedef enum KeyForecast
{
	KEY_IS_NEW,
	KEY_MAY_EXIST,
	KEY_REPEATS, /* one that the set has */
} KeyForecast;

extern KeySet *key_set_create(int expected_count);

extern List *key_probe_begin_all(ResultRelInfo *target, EState *estate, bool resolves_conflicts);
extern List *key_probe_begin_arbiters(ResultRelInfo *target, EState *estate, bool *are_all,
									  bool *are_only);
extern KeyForecast key_probe_forecast(KeyProbe *probe, TupleTableSlot *row, EState *estate,
									  KeySet *seen);
extern bool key_probe_fails(KeyProbe *probe, TupleTableSlot *row, EState *estate, KeySet *seen);
extern void key_probe_end(KeyProbe *probe);

#endif
