/*
 * copy_binary.c
 *	  Frames the rows of COPY's binary format.
 *
 * A row is found only by the lengths in the one before it, so a length that cannot
 * be right fails the step.  Rows are numbered in place of lines, as COPY does.
 */
#include "postgres.h"

#include "exec/chunk.h"
#include "exec/columns.h"
#include "read/copy_binary.h"
#include "read/framing.h"
#include "read/header.h"

static const char signature[] = "PGCOPY\n\377\r\n";

#define FLAGS_OFFSET sizeof(signature)
#define EXTENSION_OFFSET (FLAGS_OFFSET + sizeof(int32))
#define HEADER_SIZE (EXTENSION_OFFSET + sizeof(int32))
#define CRITICAL_FLAGS 0xFFFF0000
#define TRAILER (-1)
#define NULL_LENGTH (-1)

typedef struct BinaryFormat
{
	Format base;
	int field_count;
	int32 *lengths; /* of the fields just framed, as finding each takes the one before */
} BinaryFormat;

static inline int16
load_int16(const char *bytes)
{
	uint16 value;

	memcpy(&value, bytes, sizeof(value));
	return (int16) pg_ntoh16(value);
}

static inline int32
load_int32(const char *bytes)
{
	uint32 value;

	memcpy(&value, bytes, sizeof(value));
	return (int32) pg_ntoh32(value);
}

/* As COPY with no column list: every column but the generated ones, by position */
Layout *
copy_layout(const WantedColumns *wanted, int field_count)
{
	WantedColumns stored = *wanted;
	Layout *layout;
	ListCell *cell;

	stored.columns = NIL;
	stored.are_listed = true;
	foreach(cell, wanted->columns)
	{
		if (!((Column *) lfirst(cell))->is_generated)
			stored.columns = lappend(stored.columns, lfirst(cell));
	}
	layout = header_layout_by_position(&stored, field_count);
	layout->is_strict = layout->is_recoded = true;
	return layout;
}

bool
copy_binary_has_signature(Input *input)
{
	return framing_has(input, sizeof(signature)) &&
		   memcmp(framing_text(input), signature, sizeof(signature)) == 0;
}

static void
require_bytes(Input *input, uint32 size)
{
	if (likely(size <= framing_size(input)))
		return;
	input_check_record_size(input, size, NULL);
	if (!framing_has(input, size))
		framing_refuse(input, ERRCODE_BAD_COPY_FILE_FORMAT, "unexpected EOF in COPY data",
					   "Run the job again when the file is complete.");
}

static Layout *
begin_binary(Format *format, Input *input, const WantedColumns *wanted)
{
	uint32 extension;
	Layout *layout;

	if (wanted->columns == NIL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot read COPY's binary format without the types of its columns"),
				errhint("List them in the reader's option \"columns\"."));
	if (!copy_binary_has_signature(input))
		framing_refuse(input, ERRCODE_BAD_COPY_FILE_FORMAT, "COPY file signature not recognized",
					   NULL);
	require_bytes(input, HEADER_SIZE);
	if ((load_int32(framing_text(input) + FLAGS_OFFSET) & CRITICAL_FLAGS) != 0)
		framing_refuse(input, ERRCODE_BAD_COPY_FILE_FORMAT,
					   "unrecognized critical flags in COPY file header", NULL);
	extension = (uint32) load_int32(framing_text(input) + EXTENSION_OFFSET);
	input->position += HEADER_SIZE;
	require_bytes(input, extension);
	input->position += extension;

	layout = copy_layout(wanted, 0);
	layout->is_binary = true;
	((BinaryFormat *) format)->field_count = layout->field_count;
	((BinaryFormat *) format)->lengths = palloc(sizeof(int32) * layout->field_count);
	return layout;
}

static FrameResult
frame_binary(Format *format, Input *input, Record *record)
{
	BinaryFormat *binary = (BinaryFormat *) format;
	uint32 size = sizeof(int16);
	int count;

	require_bytes(input, size);
	count = load_int16(framing_text(input));
	if (count == TRAILER)
	{
		if (framing_has(input, size + 1))
			framing_refuse(input, ERRCODE_BAD_COPY_FILE_FORMAT,
						   "received copy data after EOF marker", NULL);
		return FRAME_END;
	}
	if (count < 0)
		framing_refuse(input, ERRCODE_BAD_COPY_FILE_FORMAT, "invalid row field count", NULL);

	for (int i = 0; i < count; i++)
	{
		int32 length;

		require_bytes(input, size + sizeof(int32));
		length = load_int32(framing_text(input) + size);
		if (length < NULL_LENGTH)
			framing_refuse(input, ERRCODE_BAD_COPY_FILE_FORMAT, "invalid field size", NULL);
		if (i < binary->field_count)
			binary->lengths[i] = length;
		size += sizeof(int32) + Max(length, 0);
		require_bytes(input, size);
	}
	input_check_record_size(input, size, NULL);
	*record = (Record){input->position, size, input->line++, true};
	input->position += size;
	return FRAME_RECORD;
}

static ErrorData *
split_binary(Format *format, const Input *input, const Record *record, Field *fields)
{
	const char *bytes = input->data + record->offset;
	int count = load_int16(bytes);
	int expected = ((BinaryFormat *) format)->field_count;

	if (count != expected)
		return fault_error(ERRCODE_BAD_COPY_FILE_FORMAT,
						   psprintf("row field count is %d, expected %d", count, expected), NULL,
						   NULL);
	bytes += sizeof(int16);
	for (int i = 0; i < count; i++)
	{
		int32 length = ((BinaryFormat *) format)->lengths[i];

		bytes += sizeof(int32);
		fields[i] = length == NULL_LENGTH ? (Field){0} : (Field){bytes, length};
		bytes += Max(length, 0);
	}
	return NULL;
}

Format *
copy_binary_create(void)
{
	BinaryFormat *binary = palloc0(sizeof(BinaryFormat));

	binary->base = (Format){begin_binary, frame_binary, split_binary};
	return &binary->base;
}
