/*
 * errors.h
 *	  The SQLSTATEs that batch adds to PostgreSQL's.
 *
 * The fault policy must tell them from all others.
 */
#ifndef BATCH_ERRORS_H
#define BATCH_ERRORS_H

/* Raised by batch.reject(): skippable unless skip_on excludes it. */
#define ERRCODE_BATCH_REJECTED MAKE_SQLSTATE('2', '2', 'R', '0', '1')

/* A value with two readings: never skipped, as its neighbours are no safer. */
#define ERRCODE_BATCH_AMBIGUOUS_VALUE MAKE_SQLSTATE('2', '2', 'R', '0', '2')

/* Rolls a chunk back to be read again in another way.  No user ever sees it. */
#define ERRCODE_BATCH_REDO_CHUNK MAKE_SQLSTATE('X', 'R', '0', '0', '1')

#endif
