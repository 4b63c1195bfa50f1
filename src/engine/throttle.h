/*
 * throttle.h
 *	  What holds a step back between its chunks.
 */
#ifndef BATCH_THROTTLE_H
#define BATCH_THROTTLE_H

#include "datatype/timestamp.h"
#include "port/atomics.h"

#include "exec/bindings.h"

typedef struct Throttle Throttle;

/* Checks the options' syntax.  Lives as long as the current memory context. */
extern Throttle *throttle_create(Jsonb *definition, const Bindings *bindings);
extern void throttle_check(Throttle *throttle, bool follows_tasklet);

extern void throttle_set_rate(Throttle *throttle, Jsonb *definition);
extern void throttle_share(Throttle *throttle, pg_atomic_uint64 *pace);
extern double throttle_rate(const Throttle *throttle);
extern void throttle_count(Throttle *throttle, TimestampTz start, int64 rows);
extern ErrorData *throttle_wait(Throttle *throttle, const char *step);
extern bool throttle_holds(const Throttle *throttle);

#endif
