/*
 * input.c
 *	  Reads a source into a buffer, and keeps its first and last lines out of sight.
 *
 *	  data       position           end             filled
 *	  | this chunk's records | not yet framed | skip_last_lines |
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "ipc/guc.h"
#include "read/input.h"
#include "read/scan.h"

/* Records are framed while this much is still in the processor's cache. */
#ifndef READ_SIZE
#define READ_SIZE ((uint32) 256 * 1024)
#endif

/* Several of bzip2's blocks, each of which has its checksum at its end */
#define DAMAGE_HORIZON (8 * 1024 * 1024)

/* Files that are given to us by mistake, by how they start */
static const struct
{
	const char *magic;
	const char *kind;
	const char *hint;
} foreign_kinds[] = {
	{"\xFF\xFE", "UTF-16 text", "Save it with the encoding UTF-8."},
	{"\xFE\xFF", "UTF-16 text", "Save it with the encoding UTF-8."},
	{"\xD0\xCF\x11\xE0\xA1\xB1", "an Excel workbook", "Save it as CSV."},
	{"PK\x03\x04", "a zip archive or an Excel workbook, compressed once more", "Unpack it."},
	{"\x1F\x8B", "compressed twice", "Unpack it."},
	{"7z\xBC\xAF\x27\x1C", "a 7z archive", "Unpack it."},
	{"Rar!\x1A\x07", "a RAR archive", "Unpack it."},
	{"PAR1\x15", "a Parquet file", "Convert it to CSV."},
};

/* A tar archive starts with a file's name, and has this in its first block. */
#define TAR_MAGIC_OFFSET 257
#define TAR_MAGIC "ustar"

/* The buffer, and any open source, go with the current memory context. */
Input *
input_create(int encoding, int held_lines)
{
	Input *input = palloc(sizeof(Input));

	*input = (Input){.data = palloc(INPUT_PADDING), .encoding = encoding, .held_lines = held_lines};
	input->source_context = AllocSetContextCreate(CurrentMemoryContext, "batch source",
												  ALLOCSET_SMALL_SIZES);
	input->program_context = AllocSetContextCreate(CurrentMemoryContext, "batch program",
												   ALLOCSET_SMALL_SIZES);
	return input;
}

/* A program is left running while its output can be read again from the start. */
void
input_close(Input *input)
{
	MemoryContextReset(input->source_context);
	input->source = NULL;
	if (input->program != NULL && input->origin.output == NULL &&
		(input->program->reads_on || input->has_failed))
	{
		MemoryContextReset(input->program_context);
		input->program = NULL;
	}
	input->has_failed = false;
}

static void
empty_buffer(Input *input, InputMark mark)
{
	input->position = input->end = input->filled = 0;
	input->at_end = false;
	input->base = mark.offset;
	input->line = mark.line;
}

static Source *
open_origin(Input *input)
{
	InputOrigin *origin = &input->origin;

	if (OidIsValid(origin->large_object))
		return source_open_large_object(origin->large_object, input->path);
	if (origin->program == NIL)
		return source_open_file(input->path, &input->status);
	if (input->program == NULL && origin->output == NULL)
	{
		MemoryContextSwitchTo(input->program_context);
		input->program = source_open_program(origin->program, pstrdup(input->path));
		MemoryContextSwitchTo(input->source_context);
	}
	if (origin->is_shared && origin->output == NULL)
		origin->output = source_spool_output(input->program);
	return origin->output != NULL ? source_open_output(origin->output, input->path) :
									input->program;
}

/* If the input's origin is no file, the path only names it. */
void
input_open(Input *input, const char *path)
{
	MemoryContext caller;
	Source *origin;

	input_close(input);
	input->path = path;
	input->has_sought_damage = false;
	empty_buffer(input, (InputMark){0, 1});

	caller = MemoryContextSwitchTo(input->source_context);
	input->has_failed = true;
	origin = open_origin(input);
	input->version = origin->version;
	input->source = source_open_unpacked(origin, input->origin.member);
	input->seeks_freely = input->source == origin && origin != input->program;
	input->has_failed = false;
	MemoryContextSwitchTo(caller);
}

/* For an input that is not open: makes the bytes and the end all that it has. */
void
input_set_bytes(Input *input, const StringInfoData *bytes, const char *end, int64 line)
{
	uint32 size = bytes->len + strlen(end);

	empty_buffer(input, (InputMark){0, line});
	input->capacity = Max(input->capacity, size);
	input->data = repalloc(input->data, (Size) input->capacity + INPUT_PADDING);
	memcpy(input->data, bytes->data, bytes->len);
	memcpy(input->data + bytes->len, end, strlen(end));
	memset(input->data + size, 0, INPUT_PADDING);
	input->end = input->filled = size;
	input->at_end = true;
}

/* Promises not to seek back beyond the buffer, so that a program's output need not be kept. */
void
input_read_on(Input *input)
{
	if (input->program != NULL)
		input->program->reads_on = true;
}

static int
read_at(Input *input, int64 offset, char *buffer, int size, bool is_peek)
{
	int count;

	input->has_failed = true;
	count = input->source->read(input->source, offset, buffer, size, is_peek);
	input->has_failed = false;
	return count;
}

/* Returns where the last lines start.  Those that hold no value do not count. */
static uint32
start_of_held_lines(const Input *input)
{
	uint32 start = input->filled;

	for (int lines = 0; lines < input->held_lines && start > input->end; lines++)
	{
		while (start > input->end && strchr("\r\n\t ,;|\x1A", input->data[start - 1]) != NULL)
			start--;
		while (start > input->end && !scan_is_line_end(input->data[start - 1]))
			start--;
	}
	return start;
}

/* Makes more bytes available, or sets at_end.  Must not be called after that. */
void
input_fill(Input *input)
{
	uint32 old_end = input->end;

	Assert(!input->at_end);
	while (input->end == old_end && !input->at_end)
	{
		/* A long record is scanned anew after each read, so the reads double. */
		uint32 size = Max(READ_SIZE,
						  Min(input->filled - input->position, (uint32) guc_max_record_size / 4));
		int count;

		CHECK_FOR_INTERRUPTS();
		input_check_record_size(input, (input->filled - input->end) / (input->held_lines + 1),
								NULL);
		if (input->capacity - input->filled < size)
		{
			if ((uint64) input->filled + size > PG_INT32_MAX)
				ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("chunk is too large"));
			input->capacity = Max(input->filled + size, input->capacity + input->capacity / 2);
			input->data = repalloc_huge(input->data, (Size) input->capacity + INPUT_PADDING);
		}
		count = read_at(input, input->base + input->filled, input->data + input->filled, (int) size,
						false);
		input->filled += count;
		input->at_end = count < (int) size;
		memset(input->data + input->filled, 0, INPUT_PADDING);
		input->end = start_of_held_lines(input);
	}
}

/* Says that the consumed bytes are no longer needed. */
void
input_release(Input *input)
{
	uint32 consumed = input->position;

	/* Moving no more than is dropped keeps the cost linear. */
	if (consumed < input->filled - consumed)
		return;
	memmove(input->data, input->data + consumed, input->filled - consumed);
	input->base += consumed;
	input->position = 0;
	input->end -= consumed;
	input->filled -= consumed;
}

void
input_seek(Input *input, InputMark mark)
{
	if (mark.offset < input->base || mark.offset > input->base + input->end)
		empty_buffer(input, mark);
	input->position = (uint32) (mark.offset - input->base);
	input->line = mark.line;
}

/* Reads from the given distance past the available bytes, without keeping anything. */
int
input_peek(Input *input, int64 distance, char *buffer, int size)
{
	int64 start = input->end + distance;
	int count = (int) Min(Max(input->filled - start, 0), size);

	/* The lines that are held back have been read already. */
	CHECK_FOR_INTERRUPTS();
	if (count > 0)
		memcpy(buffer, input->data + start, count);
	if (count < size && !input->at_end)
		count += read_at(input, input->base + start + count, buffer + count, size - count, true);
	return count;
}

/*
 * For the first bytes of an input that make no sense.  A decompressor gives garbage
 * before it notices damage, so this lets it go on a while, to raise the better error.
 */
void
input_rule_out_damage(Input *input)
{
	char byte;

	if (input->source == NULL || input->source->packed == NULL || input->has_failed ||
		input->has_sought_damage)
		return;
	input->has_sought_damage = true;
	(void) input_peek(input, DAMAGE_HORIZON, &byte, 1);
}

void
input_check_record_size(const Input *input, uint32 size, const char *detail)
{
	if (size > (uint32) guc_max_record_size)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("record is larger than batch.max_record_size (%d bytes)", guc_max_record_size),
				detail != NULL ? errdetail_internal("%s", detail) : 0,
				errhint("If the file is as it should be, raise that setting in the step's settings."),
				errcontext("file \"%s\", line %lld", input->path, (long long) input->line));
}

/* Measures the line at position, without and with its line end. */
uint32
input_line_length(Input *input, uint32 *consumed)
{
	uint32 length = 0;
	const char *line;
	uint32 size;

	for (;; input_fill(input))
	{
		line = input->data + input->position;
		size = input->end - input->position;
		while (length < size && !scan_is_line_end(line[length]))
			length++;
		input_check_record_size(input, length, NULL);
		if (length + 1 < size || input->at_end)
			break;
	}
	*consumed = Min(length + 1, size);
	if (*consumed < size && line[length] == '\r' && line[length + 1] == '\n')
		(*consumed)++;
	return length;
}

static bool
starts_with(const Input *input, const char *bytes)
{
	return input->filled >= strlen(bytes) && memcmp(input->data, bytes, strlen(bytes)) == 0;
}

static void
refuse_kind(const Input *input, const char *kind, const char *hint)
{
	ereport(ERROR,
			errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
			errmsg("cannot read file \"%s\" because it is %s", input->path, kind),
			errhint("%s", hint));
}

static bool
is_tar_archive(const Input *input)
{
	const char *magic = input->data + TAR_MAGIC_OFFSET;

	return input->filled > TAR_MAGIC_OFFSET && magic[-1] == '\0' &&
		   memcmp(magic, TAR_MAGIC, strlen(TAR_MAGIC)) == 0;
}

/* Reads the first bytes, and passes over a BOM and the lines to be skipped. */
void
input_start(Input *input, int skip_lines)
{
	input_fill(input);
	for (size_t i = 0; i < lengthof(foreign_kinds); i++)
	{
		if (starts_with(input, foreign_kinds[i].magic))
			refuse_kind(input, foreign_kinds[i].kind, foreign_kinds[i].hint);
	}
	if (is_tar_archive(input))
		refuse_kind(input, "a tar archive", "Unpack it.");
	if (starts_with(input, UTF8_BOM))
	{
		if (input->encoding != PG_UTF8)
			ereport(ERROR,
					errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
					errmsg("file \"%s\" is marked as UTF8, but the reader's encoding is %s",
						   input->path, pg_encoding_to_char(input->encoding)));
		input->position = Min(sizeof(UTF8_BOM) - 1, input->end);
	}

	while (skip_lines-- > 0 && (input->position < input->end || !input->at_end))
	{
		uint32 consumed;

		(void) input_line_length(input, &consumed);
		input->position += consumed;
		input->line++;
		input_release(input);
	}
}
