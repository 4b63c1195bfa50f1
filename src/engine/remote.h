/*
 * remote.h
 *	  The two ways in which a step uses nodes.
 */
#ifndef BATCH_REMOTE_H
#define BATCH_REMOTE_H

#include "engine/step.h"

/* remote_partitions.c */
extern ErrorData *remote_partitions_run(StepRun *run, Jsonb *list);

/* remote_chunks.c */
extern StepBody *remote_chunks_create(Jsonb *definition, const Bindings *bindings);

#endif
