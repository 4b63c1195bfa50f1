/*
 * route.h
 *	  Which step follows which.
 */
#ifndef BATCH_ROUTE_H
#define BATCH_ROUTE_H

#include "catalog/jobs.h"

/* Steps are given by their index.  A split is a run of steps that all name a branch. */

#define NO_STEP (-1)

extern int route_split_end(const Job *job, int step);
extern List *route_branches(const Job *job, int first_of_split);
extern int route_next_in_order(const Job *job, int step);
extern const Transition *route_match(const StoredStep *step, const char *exit_code);
extern void route_check(const Job *job, int step, const Transition *transition);

#endif
