/*
 * session.h
 *	  The state of a worker's session, as the job's SQL finds it.
 */
#ifndef BATCH_SESSION_H
#define BATCH_SESSION_H

#include "catalog/executions.h"

/* NULL outside a job */
extern const Execution *session_execution;

extern void session_reset(List *settings);

#endif
