/*
 * wal_writer.h
 *	  Has the WAL writer start on our WAL, so that our commit finds it flushed.
 */
#ifndef BATCH_WAL_WRITER_H
#define BATCH_WAL_WRITER_H

#include "access/xlog.h"

/* Wakes it if we have written so many bytes since the last time, which the caller keeps. */
static inline void
wal_writer_wake(XLogRecPtr *last, XLogRecPtr bytes)
{
	if (likely(XactLastRecEnd < *last + bytes))
		return;
	*last = XactLastRecEnd;
	XLogSetAsyncXactLSN(XactLastRecEnd);
}

#endif
