/*
 * keyset_state.h
 *	  The state of a keyset reader, for keyset.c and keyset_share.c.
 */
#ifndef BATCH_KEYSET_STATE_H
#define BATCH_KEYSET_STATE_H

#include "read/key_guard.h"
#include "read/page_fetch.h"

typedef struct Position
{
	KeyValue after; /* none at the start */
	KeyValue highest;
	KeyValue horizon;
} Position;

typedef struct Keyset
{
	Reader base;
	RowSource *source;
	Key *key;
	char *key_description;
	RowCollector *collector;
	KeyGuard *guard;
	MemoryContext context;

	RangeStatement *highest_key;
	RangeStatement *all_keys;
	RangeStatement *matching_keys;
	RangeStatement *rows;

	bool has_own_sorts;
	bool may_have_parts;
	RangeStatement *origin_keys; /* for the horizon of SQL that sorts; or NULL */
	bool is_slice;
	double expected_rows; /* or 0, until they are estimated */

	int64 horizon_keys;
	int64 horizon_usecs; /* spent on reading since it was set */
	int64 horizon_rows;	 /* read since then */

	/* Of the current chunk, in its memory until it commits */
	Position position;
	KeyValue end;
	PageReader pages;
	Snapshot snapshot; /* for all of its parts, if it may have several; or NULL */
	bool has_passed;   /* a part, so that the position is ahead of the committed one */

	Position committed;
	KeyValue bound; /* where a worker's cut ends; or none */
	MemoryContext committed_context;
} Keyset;

/* keyset.c */
extern KeyValue keyset_find_key(Keyset *keyset, RangeStatement *keys, KeyRange range, int64 count);
extern KeyValue keyset_narrow(Keyset *keyset, RangeStatement *keys, KeyRange range, int64 count);
extern KeyValue keyset_look_ahead(Keyset *keyset, KeyRange range, int64 count);
extern void keyset_move(Keyset *keyset, Position position, KeyValue bound);
extern Jsonb *keyset_describe(const Keyset *keyset, Position position);

/* keyset_extent.c */
extern void keyset_estimate_share(Keyset *keyset, Chunk *chunk);

/* keyset_share.c */
extern void keyset_make_shareable(Reader *reader);

#endif
