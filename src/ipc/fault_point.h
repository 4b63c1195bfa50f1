/*
 * fault_point.h
 *	  The places at which test/torture can hold a process, or have it fail.
 */
#ifndef BATCH_FAULT_POINT_H
#define BATCH_FAULT_POINT_H

/* Returns true, with errno set, if the system call that follows is to fail.  May raise an error. */
#ifdef BATCH_FAULT_POINTS
extern bool fault_point(const char *name);
#else
#define fault_point(name) false
#endif

#endif
