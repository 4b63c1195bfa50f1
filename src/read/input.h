/*
 * input.h
 *	  A source's bytes, as a buffer that a format frames records in.
 */
#ifndef BATCH_INPUT_H
#define BATCH_INPUT_H

#include "lib/stringinfo.h"

#include "read/source.h"
#include "value/encoding.h"

/* The buffer is readable this far past its end, for scanning and converting. */
#define INPUT_PADDING 64

/* Where the bytes come from, if not just from the file at the path */
typedef struct InputOrigin
{
	List *program;		/* its arguments */
	bool is_shared;		/* with other workers, so a program first runs to its end */
	const char *output; /* the temporary file that it has then filled; or NULL */
	Oid large_object;
	const char *member; /* a pattern for the file to take from a zip archive */
} InputOrigin;

/*
 * Offsets into data stay valid until input_release(), though data itself may
 * move whenever the buffer is filled.
 */
typedef struct Input
{
	char *data;
	uint32 position; /* of the first byte not yet consumed */
	uint32 end;		 /* of the bytes that may be consumed */
	bool at_end;	 /* nothing will follow them */
	int64 line;		 /* the number of the line at position */
	const char *path;
	int encoding;
	InputOrigin origin; /* set before it is opened */
	struct stat status; /* of a file, when it was opened; otherwise zeros */
	uint64 version;		/* of a large object, when it was opened */
	bool seeks_freely;	/* as it is neither compressed nor a running program */
	bool has_failed;	/* a read has raised an error, so it is best opened anew */

	/* Private */
	uint32 filled; /* past end by the lines that are held back */
	uint32 capacity;
	bool has_sought_damage;
	int64 base; /* the file offset of data[0] */
	int held_lines;
	Source *source;
	MemoryContext source_context;
	Source *program; /* the source, or what that unpacks; or NULL */
	MemoryContext program_context;
} Input;

/* A place in the file, which outlasts the buffer's contents */
typedef struct InputMark
{
	int64 offset;
	int64 line;
} InputMark;

extern Input *input_create(int encoding, int held_lines);
extern void input_open(Input *input, const char *path);
extern void input_start(Input *input, int skip_lines);
extern void input_read_on(Input *input);
extern void input_set_bytes(Input *input, const StringInfoData *bytes, const char *end, int64 line);
extern void input_close(Input *input);

extern void input_fill(Input *input);
extern void input_release(Input *input);
extern void input_seek(Input *input, InputMark mark);
extern int input_peek(Input *input, int64 distance, char *buffer, int size);
extern void input_rule_out_damage(Input *input);
extern uint32 input_line_length(Input *input, uint32 *consumed);
extern void input_check_record_size(const Input *input, uint32 size, const char *detail);

static inline InputMark
input_mark(const Input *input, uint32 position, int64 line)
{
	return (InputMark){input->base + position, line};
}

#endif
