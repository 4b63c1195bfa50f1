/*
 * notices.h
 *	  Carries a worker's notices, and the news of its end, to those who wait.
 */
#ifndef BATCH_NOTICES_H
#define BATCH_NOTICES_H

/* What a waiter has seen so far */
typedef struct NoticeCursor
{
	uint64 position;
	uint64 endings;
} NoticeCursor;

extern void notices_preload(void);

extern void notices_capture(void);
extern void notices_announce_end(void);

extern NoticeCursor notices_cursor(void);
extern void notices_relay(NoticeCursor *cursor, int64 execution_id);
extern void notices_await_end(NoticeCursor *cursor, int64 execution_id, long timeout_ms);

#endif
