/*
 * replay_lag.h
 *	  Whether the standbys keep up.
 */
#ifndef BATCH_REPLAY_LAG_H
#define BATCH_REPLAY_LAG_H

#include "nodes/pg_list.h"

typedef struct ReplayLag ReplayLag;

extern ReplayLag *replay_lag_create(int64 limit_usecs);
extern bool replay_lag_is_exceeded(ReplayLag *lag);

#endif
