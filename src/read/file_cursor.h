/*
 * file_cursor.h
 *	  One open file, read in chunks from where its stored progress ends.
 */
#ifndef BATCH_FILE_CURSOR_H
#define BATCH_FILE_CURSOR_H

#include "read/decoder.h"
#include "read/file_progress.h"

/* What all the files of a reader share */
typedef struct FileSetup
{
	ReaderStep step;
	Format *format;
	Input *input;
	WantedColumns wanted;
	int skip_lines;
	bool only_new;
	const char *move_to; /* or NULL */
	uint64 options_hash; /* of those that decide how a record is read */
} FileSetup;

/* A place between two records */
typedef struct FilePlace
{
	InputMark mark;
	int64 number; /* of the record after it */
	FileProgress progress;
} FilePlace;

typedef struct FileCursor
{
	const FileSetup *setup;
	Layout *layout; /* NULL if the file is blank */
	Field *fields;
	StringInfoData head; /* as a SkipFrame has it */
	bool was_finished;
	bool has_reported_empty_row;
	const char *loss; /* why an earlier run's rows are not in the target; or NULL */
	int64 end_offset; /* at which a worker's cut ends; or 0 */
	FilePlace committed;
	FilePlace passed; /* where the chunk's current part starts, if has_passed */
	bool has_passed;
	FilePlace saved; /* takes effect if the chunk commits */
} FileCursor;

typedef enum FileVerdict
{
	FILE_TO_READ,
	FILE_LOADED, /* by an earlier run */
	FILE_LOADED_BY_THIS_RUN,
	FILE_BEING_LOADED, /* by another execution */
	FILE_KNOWN,		   /* but only an unknown one was wanted */
} FileVerdict;

extern FileVerdict file_cursor_open(FileCursor *cursor, const FileSetup *setup, const char *path,
									bool only_unknown);
extern void file_cursor_join(FileCursor *cursor, const FileSetup *setup, const char *path);
extern void file_cursor_read(FileCursor *cursor, Decoder *decoder, Chunk *chunk,
							 ChunkLimits limits);
extern bool file_cursor_can_pass(const FileCursor *cursor);
extern void file_cursor_pass(FileCursor *cursor, const Chunk *chunk);
extern void file_cursor_save(FileCursor *cursor, const Chunk *chunk, int count);

#endif
