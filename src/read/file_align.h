/*
 * file_align.h
 *	  Finds the records that were written, in a file that may have been corrected.
 */
#ifndef BATCH_FILE_ALIGN_H
#define BATCH_FILE_ALIGN_H

#include "lib/stringinfo.h"

#include "catalog/files.h"

/* A positive state is the id of the record's row in skipped_item. */
#define MARK_WRITTEN 0
#define MARK_PENDING (-1) /* has taken a skipped record's place; not yet read */

/*
 * There is a mark for each record that was not written, and for the written one
 * after it.  The fields are stored in this order.
 */
typedef struct Mark
{
	int64 number;
	int64 hash;
	int64 state;
} Mark;

/* A growing array of Mark */
typedef struct Marks
{
	Mark *items;
	int64 count;
	int64 capacity;
} Marks;

typedef enum AlignResult
{
	ALIGN_OK,
	ALIGN_CHANGED,	   /* written records have changed or gone */
	ALIGN_END_CHANGED, /* only the last, which had no line end */
} AlignResult;

/* The stored progress, in terms of the file as it is now */
typedef struct Alignment
{
	int64 records;
	Marks marks;
	Marks superseded; /* skipped records that are no longer there */
} Alignment;

/* Gives the hash of the file's next record, or returns false at its end. */
typedef bool (*NextHash)(void *argument, uint64 *hash);

extern void marks_add(Marks *marks, Mark mark);
extern AlignResult file_align(const FileRecord *file, const Marks *old, NextHash next,
							  void *argument, Alignment *result);

#endif
