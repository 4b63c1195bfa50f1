/*
 * turns.h
 *	  The order in which the workers of a step cut their chunks, and commit them.
 */
#ifndef BATCH_TURNS_H
#define BATCH_TURNS_H

#include "lib/stringinfo.h"

/* A place is a reader's own account of a position in its input. */

/* The leader gives the committed place; a helper gives NULL. */
extern Size turns_size(void);
extern void turns_join(void *space, StringInfo place);
extern void turns_leave(void);
extern bool turns_are_over(void);

/* In this order */
extern bool turn_take(void);
extern StringInfo turn_cut_place(void);
extern void turn_pass_cut(StringInfo place);
extern StringInfo turn_committed_place(void);
extern void turn_pass(StringInfo place);

/* In place of turn_pass(): no later turn will come. */
extern void turn_give_up(void);

/* These may be called in any process, and do nothing unless it has taken a turn. */
extern bool turn_is_taken(void);
extern bool turn_is_ahead(void);
extern void turn_await(void);

extern bool turn_is_cutting(void);
extern bool turn_await_idle(void);
extern int64 turn_waited_usecs(void);
extern bool turn_must_yield(void);

#endif
