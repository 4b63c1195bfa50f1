/*
 * file_state.h
 *	  The state of a file reader, for the files that it is made of and for replay_records.c.
 */
#ifndef BATCH_FILE_STATE_H
#define BATCH_FILE_STATE_H

#include "read/file_cursor.h"

/* A place in a series of files.  It is passed between processes as it is. */
typedef struct FileSpot
{
	char path[MAXPGPATH];
	char output[MAXPGPATH]; /* as in InputOrigin, or empty */
	bool is_at_end;			/* of that file, and then nothing else counts */
	InputMark mark;			/* in a cut, its line may be a guess, as may the number */
	int64 number;
	bool ends_in_gap;
	uint64 identity; /* of the file, as it was opened */
} FileSpot;

typedef struct FileReader
{
	Reader base;
	const Bindings *bindings;
	Jsonb *options;
	const char *columns;
	bool missing_ok;
	int64 min_age;
	FileSetup setup;
	MemoryContext context;

	char *pattern;
	List *paths;
	int next_path;		/* the open one, if there is one */
	int64 *later_bytes; /* for each path, the size of those after it; or NULL */
	int later_count;	/* a worker may since have learned of more paths */
	int left_out;
	List *decoders;
	Decoder *decoder;

	MemoryContext file_context;
	FileCursor cursor;
	bool is_open;
	bool has_committed; /* a chunk of the open file */

	/* That the current chunk has finished before the open one, and their share_of_rest */
	int passed_files;
	double passed_share;

	/* With workers */
	FileSpot spot;		 /* where its next chunk begins */
	FileSpot *bound;	 /* or NULL */
	double record_bytes; /* on average, in its last chunk */
} FileReader;

/* file_reader.c */
extern bool file_reader_open_next(FileReader *reader);
extern void file_reader_choose_decoder(FileReader *reader, const Layout *layout);
extern void file_reader_close(FileReader *reader);

/* file_extent.c */
extern int64 file_extent_of_later(FileReader *reader, int path);
extern double file_extent_share(FileReader *reader);

/* file_pass.c */
extern bool file_pass_is_possible(FileReader *reader, bool ends_file);
extern void file_pass(Reader *base, Chunk *chunk);
extern void file_pass_end(FileReader *reader, bool committed);

/* file_share.c */
extern void file_share_enable(Reader *reader);
extern List *file_share_slice(List *paths, Jsonb *slice);
extern bool file_share_is_past_bound(const FileReader *reader, const char *path);
extern void file_share_limit(FileReader *reader);
extern void file_share_note_chunk(FileReader *reader, Chunk *chunk);
extern void file_share_note_passed(FileReader *reader, const char *path);
extern void file_share_note_commit(FileReader *reader);

#endif
