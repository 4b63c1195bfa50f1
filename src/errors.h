/*
 * errors.h
 *	  The SQLSTATEs that batch adds to PostgreSQL's.
 *
 * They are data exceptions that the fault policy must tell from all others.
 */
#ifndef BATCH_ERRORS_H
#define BATCH_ERRORS_H

/* Raised by batch.reject(): skippable unless skip_on excludes it. */
#define ERRCODE_BATCH_REJECTED MAKE_SQLSTATE('2', '2', 'R', '0', '1')

/* A value with two readings: never skipped, as its neighbours are no safer. */
#define ERRCODE_BATCH_AMBIGUOUS_VALUE MAKE_SQLSTATE('2', '2', 'R', '0', '2')

#endif
