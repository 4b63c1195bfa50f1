/*
 * csv.c
 *	  Frames CSV records and splits them into fields.
 *
 * A malformed record is only the line on which it began.  Reading goes on with
 * the next line, so that a lost quote cannot swallow the good records after it.
 * csv_header.c finds the dialect, and csv_scan.c does the scanning.
 */
#include "postgres.h"

#include "common/string.h"
#include "mb/pg_wchar.h"

#include "exec/chunk.h"
#include "ipc/guc.h"
#include "read/csv_header.h"
#include "read/csv_value.h"
#include "read/formats.h"
#include "read/framing.h"
#include "read/header.h"
#include "value/json.h"

typedef struct CsvFormat
{
	Format base;
	CsvShape options;
	const char *delimiter; /* NULL to find it */
	bool pads;

	/* Of the current file */
	CsvShape shape;
	int field_count;
	bool keeps_empty; /* fields, for the decoder to tell if they are null */
	bool is_plain;
	CsvRecord scanned;
	CsvScanResult result;
	bool is_malformed;
	StringInfoData unquoted;
} CsvFormat;

const char *const csv_options[] = {"header",		  "delimiter",	 "quote",		   "escape",
								   "comment",		  "trim_spaces", "pad_short_rows", "rename",
								   "keep_empty_rows", NULL};

StaticAssertDecl(INPUT_PADDING >= CSV_SCAN_PADDING, "the scanner would read past the buffer");

static const char *
in_file_encoding(const Input *input, const char *text)
{
	return text != NULL ? pg_server_to_any(text, (int) strlen(text), input->encoding) : NULL;
}

static void
set_delimiter(CsvDialect *dialect, const char *delimiter)
{
	if (strlen(delimiter) > CSV_MAX_DELIMITER)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("delimiter must not be longer than %d bytes", CSV_MAX_DELIMITER));
	dialect->delimiter = delimiter[0];
	dialect->tail_length = (uint8) (strlen(delimiter) - 1);
	memcpy(dialect->tail, delimiter + 1, dialect->tail_length);
}

static Layout *
begin_csv(Format *format, Input *input, const WantedColumns *wanted)
{
	CsvFormat *csv = (CsvFormat *) format;
	Layout *layout;

	csv->shape = csv->options;
	csv->shape.comment = in_file_encoding(input, csv->options.comment);
	if (csv->delimiter != NULL && !pg_is_ascii(csv->delimiter))
	{
		/* In the others, its bytes can also be the end of one character and the start of the next. */
		if (input->encoding != PG_UTF8 && pg_encoding_max_length(input->encoding) > 1)
			ereport(ERROR,
					errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("delimiter must be ASCII in encoding %s", pg_encoding_to_char(input->encoding)));
		set_delimiter(&csv->shape.dialect, in_file_encoding(input, csv->delimiter));
	}
	layout = csv_header_read(&csv->shape, input, wanted);
	if (layout == NULL)
		return NULL;
	layout->is_by_lines = true;
	layout->record_end = csv->shape.keeps_empty_rows ? "\n" : NULL; /* one may have no bytes */
	csv->field_count = layout->field_count;
	csv->keeps_empty = layout->has_empty_nulls = wanted->values->has_nulls;
	csv->is_plain = csv_is_plain(&csv->shape.dialect) && !csv->pads && !csv->keeps_empty;
	csv->scanned.max_fields = layout->field_count + 1;
	csv->scanned.field_ends = palloc(sizeof(uint32) * (csv->scanned.max_fields + CSV_SCAN_PADDING));
	initStringInfo(&csv->unquoted);
	return layout;
}

/* Looks past the buffer, which ends within quotes, for a proper end of that field. */
static bool
quote_closes_ahead(const CsvDialect *dialect, Input *input)
{
	char block[BLCKSZ];
	bool after_quote = false;
	bool after_escape = false;
	int64 distance = 0;
	int count;

	while ((count = input_peek(input, distance, block, sizeof(block))) > 0)
	{
		distance += count;
		if (!after_quote && dialect->escape == '\0' && memchr(block, dialect->quote, count) == NULL)
			continue;
		for (int i = 0; i < count; i++)
		{
			if (block[i] == dialect->quote && !after_escape)
				after_quote = !after_quote;
			else if (after_quote)
				return block[i] == dialect->delimiter || block[i] == '\n' || block[i] == '\r' ||
					   (dialect->trims && csv_is_space(block[i]));
			after_escape = !after_escape && block[i] == dialect->escape && block[i] != '\0';
		}
	}
	return after_quote;
}

/* Reads on until the record at the input's position can be judged. */
static pg_noinline CsvScanResult
scan_with_more_input(CsvFormat *csv, Input *input, CsvScanResult result)
{
	while (result == CSV_INCOMPLETE || result == CSV_INCOMPLETE_QUOTE)
	{
		/* The last byte may be the CR of its line end. */
		uint32 size = Max(input->end - input->position, 1) - 1;

		/* A lost quote is a malformed record, but a true field of this size is not. */
		if (size > (uint32) guc_max_record_size && result == CSV_INCOMPLETE_QUOTE &&
			!quote_closes_ahead(&csv->shape.dialect, input))
			return CSV_UNCLOSED_QUOTE;
		input_check_record_size(
			input, size,
			result == CSV_INCOMPLETE ?
				NULL :
				"It has a quoted field of that size, or a quote that is not closed.");
		input_fill(input);
		result = csv_scan(&csv->shape.dialect, input->data + input->position,
						  input->end - input->position, input->at_end, &csv->scanned);
	}
	return result;
}

static inline bool
has_right_field_count(const CsvFormat *csv, const char *text)
{
	const CsvRecord *scanned = &csv->scanned;
	bool last_is_empty;

	if (unlikely(csv->pads) && scanned->nfields <= csv->field_count)
		return true;
	if (likely(!csv->shape.trailing_delimiter))
		return scanned->nfields == csv->field_count;

	/* A row may lack the trailing delimiter, if it cannot be a short one that has it. */
	last_is_empty = csv_field(&csv->shape.dialect, text, scanned, scanned->nfields - 1).length == 0;
	return scanned->nfields == csv->field_count + last_is_empty;
}

static FrameResult
frame_csv(Format *format, Input *input, Record *record)
{
	CsvFormat *csv = (CsvFormat *) format;
	CsvRecord *scanned = &csv->scanned;

	if (unlikely(input->position == input->end) && !input->at_end)
		input_fill(input);
	if (unlikely(input->position == input->end))
		return FRAME_END;
	if (unlikely(csv->shape.comment != NULL) &&
		input->data[input->position] == csv->shape.comment[0])
	{
		*record = (Record){input->position, 0, input->line};
		if (csv_pass_comment(&csv->shape, input))
		{
			record->length = input->position - record->offset - 1;
			return FRAME_BLANK;
		}
	}

	csv->result = csv_scan(&csv->shape.dialect, input->data + input->position,
						   input->end - input->position, input->at_end, scanned);
	if (unlikely(csv->result != CSV_RECORD))
		csv->result = scan_with_more_input(csv, input, csv->result);
	if (csv->result == CSV_RECORD && unlikely(scanned->length > (uint32) guc_max_record_size))
		input_check_record_size(input, scanned->length, NULL);
	csv->is_malformed = csv->result != CSV_RECORD ||
						!has_right_field_count(csv, input->data + input->position);
	if (unlikely(csv->is_malformed))
	{
		scanned->length = input_line_length(input, &scanned->consumed);
		scanned->inner_lines = 0;
		scanned->is_ascii = false;
	}

	*record = (Record){input->position, scanned->length, input->line, scanned->is_ascii};
	input->position += scanned->consumed;
	input->line += scanned->inner_lines + 1;
	if (likely(!csv_is_blank(&csv->shape.dialect, input->data + record->offset, record->length)))
		return FRAME_RECORD;
	record->may_be_nulls = !csv->is_malformed && scanned->nfields >= csv->field_count &&
						   memchr(input->data + record->offset, '\x1A', record->length) == NULL;
	return record->may_be_nulls && csv->shape.keeps_empty_rows ? FRAME_RECORD : FRAME_BLANK;
}

static ErrorData *
describe_malformed(const CsvFormat *csv)
{
	int found = csv->scanned.nfields;
	const char *quote_hint =
		"Within a quoted field, write a quote twice.  If quotes have no special "
		"meaning in this file, set the reader's option \"quote\" to ''; if they have a "
		"backslash before them, set \"escape\"; if spaces around them, \"trim_spaces\".";

	if (csv->result == CSV_UNCLOSED_QUOTE)
		return fault_error(ERRCODE_BAD_COPY_FILE_FORMAT, "unterminated quoted field", NULL,
						   quote_hint);
	if (csv->result == CSV_TEXT_AFTER_QUOTE)
		return fault_error(ERRCODE_BAD_COPY_FILE_FORMAT,
						   psprintf("unexpected text after the closing quote of field %d", found),
						   NULL, quote_hint);
	if (csv->result == CSV_TOO_MANY_FIELDS || found > csv->field_count)
		return fault_error(ERRCODE_BAD_COPY_FILE_FORMAT,
						   psprintf("record has more than the expected %d field%s",
									csv->field_count, csv->field_count == 1 ? "" : "s"),
						   NULL, "A value that contains the delimiter must be quoted.");
	return fault_error(
		ERRCODE_BAD_COPY_FILE_FORMAT,
		psprintf("record has only %d of the expected %d fields",
				 found - (found == csv->field_count), csv->field_count),
		NULL, "If the missing fields are null, set the reader's option \"pad_short_rows\".");
}

/* Files that were joined end to end keep their headers, and perhaps their BOMs. */
static inline bool
repeats_header(const CsvFormat *csv, const char *text, uint32 length)
{
	Field header = csv->shape.header;
	uint32 mark = memcmp(text, UTF8_BOM, sizeof(UTF8_BOM) - 1) == 0 ? sizeof(UTF8_BOM) - 1 : 0;

	return length - mark == (uint32) header.length && header.text != NULL &&
		   memcmp(text + mark, header.text, header.length) == 0;
}

static pg_noinline ErrorData *
split_with_options(CsvFormat *csv, const char *text, Field *fields)
{
	const CsvDialect *dialect = &csv->shape.dialect;
	char *scratch = csv->unquoted.data;

	for (int i = 0; i < csv->field_count; i++)
	{
		Field *field = &fields[i];

		*field = (Field){NULL, 0};
		if (i >= csv->scanned.nfields)
			continue;
		csv_value(dialect, text, &csv->scanned, i, &scratch, field);
		if (field->text == NULL && csv->keeps_empty &&
			csv_field(dialect, text, &csv->scanned, i).length == 0)
			field->text = text;
	}
	if (memchr(csv->unquoted.data, '\0', scratch - csv->unquoted.data) != NULL)
		return fault_error(ERRCODE_CHARACTER_NOT_IN_REPERTOIRE,
						   "record has the escape \\0, but text cannot hold a NUL byte", NULL,
						   NULL);
	return NULL;
}

static ErrorData *
split_csv(Format *format, const Input *input, const Record *record, Field *fields)
{
	CsvFormat *csv = (CsvFormat *) format;
	const CsvDialect plain = {csv->shape.dialect.delimiter, csv->shape.dialect.quote};
	CsvRecord scanned = csv->scanned;
	const char *text = input->data + record->offset;
	int count = csv->field_count;
	char *scratch;

	if (unlikely(repeats_header(csv, text, record->length)))
		return fault_error(ERRCODE_BAD_COPY_FILE_FORMAT, "record repeats the header", NULL,
						   "If files were joined, load them separately, with a wildcard.");
	if (unlikely(csv->is_malformed))
		return describe_malformed(csv);
	if (scanned.has_escapes)
		enlargeStringInfo(&csv->unquoted, (int) record->length + INPUT_PADDING);
	if (unlikely(!csv->is_plain))
		return split_with_options(csv, text, fields);

	scratch = csv->unquoted.data;
	for (int i = 0; i < count; i++)
		csv_value(&plain, text, &scanned, i, &scratch, &fields[i]);
	return NULL;
}

static void
find_csv_run(Format *format, const Input *input, uint32 size, int most, RecordRun *run)
{
	CsvFormat *csv = (CsvFormat *) format;
	const char *text = input->data + input->position;

	run->count = 0;
	run->field_count = csv->field_count;
	if (!csv->is_plain || csv->shape.comment != NULL || csv->shape.trailing_delimiter)
		return;
	csv_scan_run(&csv->shape.dialect, text, size, most, run);
	for (int i = 0; i < run->count; i++)
	{
		if (unlikely(
				repeats_header(csv, text + run_start(run, i), run_length(run, i)) ||
				csv_is_blank(&csv->shape.dialect, text + run_start(run, i), run_length(run, i))))
			run->count = i;
	}
}

/* Returns NULL if the option is not given. */
static const char *
get_line_part(Jsonb *options, const char *key)
{
	char *text = json_get_text(options, key);

	framing_require_option(text == NULL || (text[0] != '\0' && strpbrk(text, "\r\n") == NULL),
						   psprintf("%s must not be empty or hold a line end", key));
	return text != NULL && strcmp(text, "\\t") == 0 ? "\t" : text;
}

/* Returns '\0' for an empty option. */
static char
get_character(Jsonb *options, const char *key, char fallback)
{
	char *text = json_get_text(options, key);

	if (text == NULL)
		return fallback;
	framing_require_option(
		strlen(text) <= 1 && !IS_HIGHBIT_SET(text[0]) && !isspace(text[0]),
		psprintf("%s must be a single ASCII character other than a space or a line end", key));
	return text[0];
}

Format *
csv_create(Jsonb *options)
{
	CsvFormat *csv = palloc0(sizeof(CsvFormat));
	CsvDialect *dialect = &csv->options.dialect;

	csv->base = (Format){begin_csv, frame_csv, split_csv, .find_run = find_csv_run};
	csv->pads = json_get_bool(options, "pad_short_rows", false);
	csv->options.has_header = json_get_bool(options, "header", true);
	csv->options.keeps_empty_rows = json_get_bool(options, "keep_empty_rows", false);
	csv->options.comment = get_line_part(options, "comment");
	csv->options.renames = header_parse_renames(options);
	framing_require_option(csv->options.has_header || csv->options.renames == NIL,
						   "rename needs a header");

	dialect->trims = json_get_bool(options, "trim_spaces", false);
	dialect->quote = get_character(options, "quote", '"');
	dialect->escape = get_character(options, "escape", '\0');
	if (dialect->escape == dialect->quote)
		dialect->escape = '\0';

	csv->delimiter = get_line_part(options, "delimiter");
	if (csv->delimiter == NULL)
		return &csv->base;
	set_delimiter(dialect, csv->delimiter);
	framing_require_option(dialect->quote == '\0' || strchr(csv->delimiter, dialect->quote) == NULL,
						   "delimiter and quote must be different");
	framing_require_option(dialect->escape == '\0' ||
							   strchr(csv->delimiter, dialect->escape) == NULL,
						   "delimiter and escape must be different");
	return &csv->base;
}
