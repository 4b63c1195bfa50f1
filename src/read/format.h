/*
 * format.h
 *	  What the file reader knows of a file format.
 */
#ifndef BATCH_FORMAT_H
#define BATCH_FORMAT_H

#include "nodes/pg_list.h"

#include "read/input.h"
#include "read/record_run.h"
#include "read/value_options.h"

typedef struct Field
{
	const char *text; /* NULL for a null; followed by INPUT_PADDING bytes */
	int length;
	bool is_quoted; /* as in CSV, where "NA" is text even if NA means null */
	bool is_number; /* as in JSON, whose decimal mark is always a point */
} Field;

/* Gives the field of a run that lies after one of its bounds. */
static inline Field
run_field(const char *text, const int32 *bound, char quote)
{
	const char *start = text + bound[0] + 1;
	int length = bound[1] - bound[0] - 1;

	if (unlikely(*start == quote))
		return (Field){start + 1, length - 2, true};
	return (Field){length > 0 ? start : NULL, length};
}

typedef struct Record
{
	uint32 offset; /* in the input's buffer */
	uint32 length; /* without its line end */
	int64 line;
	bool is_ascii; /* known to hold only the bytes 1 to 127, or not to be text */
	bool
		may_be_nulls; /* with FRAME_BLANK: an empty row, which keep_empty_rows would make a record */
} Record;

/* The columns that the step asks for, as a list of Column */
typedef struct WantedColumns
{
	List *columns;	 /* NIL to take the file's own, as text */
	bool are_listed; /* by the user, rather than taken from the target */
	const ValueOptions *values;
	bool
		are_settled; /* by an earlier reading, and the input is only a head that may end anywhere */
} WantedColumns;

/* In place of a field's index */
#define FIELD_ABSENT (-1)
#define FIELD_FILE (-2)
#define FIELD_LINE (-3)

/* How one file's fields become items */
typedef struct Layout
{
	List *columns;
	int *fields; /* for each column */
	int field_count;
	uint64 hash;			/* of all that gives the records their meaning */
	int title_lines;		/* that were passed over unasked */
	const char *ignored;	/* fields that the user should hear about, or NULL */
	bool has_empty_nulls;	/* an empty field is null, unless the option "nulls" replaces that */
	bool is_strict;			/* only options stand between a field and its input function */
	bool is_recoded;		/* fields are in the server's encoding, whatever the file's is */
	bool is_binary;			/* fields are not text, but for the types' receive functions */
	bool is_by_lines;		/* records start lines, and frame() raises no error at any other line */
	const char *record_end; /* that frame() needs after a record that stands alone; or NULL */
	Jsonb *inferred;		/* of the values; not for the format to set */
} Layout;

typedef enum FrameResult
{
	FRAME_RECORD, /* perhaps a malformed one */
	FRAME_BLANK,  /* consumed something that is no record */
	FRAME_END,
} FrameResult;

typedef struct Format Format;

struct Format
{
	/*
	 * Consumes what precedes the records.  Returns NULL if the file is blank.
	 * The current memory context lasts until the file is closed.
	 */
	Layout *(*begin)(Format *format, Input *input, const WantedColumns *wanted);

	/*
	 * Consumes the next record.  It must be able to go on from wherever a record
	 * starts or a call ended, knowing only what begin() found.  Leaks nothing.
	 */
	FrameResult (*frame)(Format *format, Input *input, Record *record);

	/* Gives the fields of the record just framed, or says why it is malformed. */
	ErrorData *(*split)(Format *format, const Input *input, const Record *record, Field *fields);

	/* May be NULL.  The columns that it gives for a target's, if none are listed. */
	List *(*columns)(Format *format, List *target_columns);

	/*
	 * With FRAME_END, frame() may leave a long rest of the file unchecked.  pass_end()
	 * checks it, and releases the buffer as it goes.
	 */
	bool has_long_end;
	void (*pass_end)(Format *format, Input *input);

	bool last_may_grow; /* only the next record shows that one is complete */

	/*
	 * May be NULL.  Finds a run of at most so many records, within so many bytes from the
	 * input's position.  It consumes nothing, and may stop at any record.
	 */
	void (*find_run)(Format *format, const Input *input, uint32 size, int most, RecordRun *run);
};

#endif
