/*
 * own_writes.h
 *	  What the current transaction has written, by whatever statement or trigger.
 */
#ifndef BATCH_OWN_WRITES_H
#define BATCH_OWN_WRITES_H

/* Rows, as the statistics count them: an update that changes partition deletes and inserts. */
typedef struct OwnWrites
{
	int64 inserted;
	int64 updated;
	int64 deleted;
} OwnWrites;

extern void own_writes_begin(void);
extern CommandId own_writes_first_command(void);
extern OwnWrites own_writes_to(Oid table);
extern bool own_writes_exist(void);
extern bool own_writes_include_unlogged(void);

#endif
