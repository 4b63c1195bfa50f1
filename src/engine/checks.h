/*
 * checks.h
 *	  The expressions that every item of a step must satisfy.
 */
#ifndef BATCH_CHECKS_H
#define BATCH_CHECKS_H

#include "engine/policy.h"
#include "exec/bindings.h"

/* These take and return a list of an opaque type. */
extern List *checks_create(List *expressions, const Bindings *bindings);
extern void checks_check_parameter_names(List *checks);
extern void checks_prepare(List *checks, TupleDesc items, bool across_items);
extern List *checks_statements(List *checks);
extern int checks_run(List *checks, Chunk *chunk, const FaultPolicy *policy);

#endif
