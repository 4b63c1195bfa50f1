/*
 * subxact.h
 *	  Runs a function in a subtransaction, and catches its error.
 */
#ifndef BATCH_SUBXACT_H
#define BATCH_SUBXACT_H

typedef enum SubxactEnd
{
	SUBXACT_KEEP,	 /* release it, unless it fails */
	SUBXACT_DISCARD, /* roll it back in any case */
} SubxactEnd;

extern ErrorData *subxact_try(void (*body)(void *), void *argument, SubxactEnd end);

#endif
