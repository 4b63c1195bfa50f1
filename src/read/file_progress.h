/*
 * file_progress.h
 *	  Which records of a file have been dealt with.
 */
#ifndef BATCH_FILE_PROGRESS_H
#define BATCH_FILE_PROGRESS_H

#include "read/file_align.h"
#include "read/reader.h"

/* Small enough to copy, so that a chunk that rolls back can be undone */
typedef struct FileProgress
{
	FileRecord record;
	bool ends_in_gap; /* the last of its records was not written */

	/* From the last comparison with the file, or NULL */
	const Alignment *alignment;
	bool has_corrections; /* that are not stored yet */
	bool alignment_is_stored;
	int64 next_mark; /* no earlier mark of the alignment is pending */
} FileProgress;

extern AlignResult file_progress_align(FileProgress *progress, uint64 options_hash, NextHash next,
									   void *argument);
extern int64 file_progress_next(FileProgress *progress, int64 number);
extern int64 file_progress_withdraw_skips(const FileProgress *progress, const ReaderStep *step,
										  const char *path);
extern bool file_progress_is_plain(const FileProgress *progress, int64 number);
extern void file_progress_pass(FileProgress *progress, const Chunk *chunk, bool last_is_open);
extern void file_progress_save(FileProgress *progress, const ReaderStep *step, const Chunk *chunk,
							   int count, bool last_is_open);

#endif
