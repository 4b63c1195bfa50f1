/*
 * crew.h
 *	  A worker and the helpers that share some work with it.
 */
#ifndef BATCH_CREW_H
#define BATCH_CREW_H

#include "port/atomics.h"
#include "storage/dsm.h"
#include "utils/jsonb.h"

typedef struct Crew Crew;

/* For the leader.  A crew lives in the current memory context, until it is disbanded. */
extern Crew *crew_create(Jsonb *assignment, Size space);
extern void crew_set_size(Crew *crew, int workers);
extern void crew_set_units(Crew *crew, int count);
extern void crew_recruit(void);
extern Jsonb *crew_await(Crew *crew, void (*while_waiting)(void));
extern void crew_disband(Crew *crew);

/* For a helper */
extern Crew *crew_join(dsm_handle handle);
extern bool crew_spares_me(Crew *crew);
extern void crew_leave(Crew *crew);

/* For both */
extern Jsonb *crew_assignment(Crew *crew);
extern void *crew_space(Crew *crew);
extern pg_atomic_uint64 *crew_pace(Crew *crew);
extern int crew_take_unit(Crew *crew);
extern void crew_report_error(Crew *crew, int64 order, Jsonb *error);

#endif
