/*
 * index_places.h
 *	  The places in the heap that a B-tree scan leads to.
 */
#ifndef BATCH_INDEX_PLACES_H
#define BATCH_INDEX_PLACES_H

#include "access/genam.h"
#include "nodes/execnodes.h"

typedef struct Place
{
	BlockNumber block;
	OffsetNumber offset;
	int rank; /* in the index's order */
} Place;

typedef struct Places
{
	Place *items;
	int count;
	int capacity;
	bool is_at_end;		   /* of the scan */
	BlockNumber next_leaf; /* once we go on by ourselves; until then P_NONE */
} Places;

extern bool places_can_be_read(Relation index, ScanDirection direction);
extern void places_read(Places *places, IndexScanDesc scan, int least);
extern int64 places_skip(PlanState *node, int64 most);
extern bool places_are_scattered(const Places *places);
extern Place *places_sorted_by_page(const Places *places);

#endif
