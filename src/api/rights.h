/*
 * rights.h
 *	  Checks of a caller's rights that several functions share.
 */
#ifndef BATCH_RIGHTS_H
#define BATCH_RIGHTS_H

extern void rights_require_own_job(const char *name);

#endif
