/*
 * csv.c
 *	  Frames CSV records and splits them into fields.
 *
 * A malformed record is only the line on which it began.  Reading goes on with
 * the next line, so that a lost quote cannot swallow the good records after it.
 * csv_header.c finds the dialect, and csv_scan.c does the scanning.
 */
#include "postgres.h"

#include "exec/chunk.h"
#include "ipc/guc.h"
#include "read/csv.h"
#include "read/csv_header.h"
#include "value/json.h"

typedef struct CsvFormat
{
	Format base;
	CsvShape options;

	/* Of the current file */
	CsvShape shape;
	int field_count;
	CsvRecord scanned;
	CsvScanResult result;
	bool is_malformed;
	StringInfoData unquoted;
} CsvFormat;

const char *const csv_options[] = {"header", "delimiter", "quote", NULL};

StaticAssertDecl(INPUT_PADDING >= CSV_SCAN_PADDING, "the scanner would read past the buffer");

static Layout *
begin_csv(Format *format, Input *input, const WantedColumns *wanted)
{
	CsvFormat *csv = (CsvFormat *) format;
	Layout *layout;

	csv->shape = csv->options;
	layout = csv_header_read(&csv->shape, input, wanted);
	if (layout == NULL)
		return NULL;
	csv->field_count = layout->field_count;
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
	int64 distance = 0;
	int count;

	while ((count = input_peek(input, distance, block, sizeof(block))) > 0)
	{
		distance += count;
		if (!after_quote && memchr(block, dialect->quote, count) == NULL)
			continue;
		for (int i = 0; i < count; i++)
		{
			if (block[i] == dialect->quote)
				after_quote = !after_quote;
			else if (after_quote)
				return block[i] == dialect->delimiter || block[i] == '\n' || block[i] == '\r';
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
	return csv_is_blank(&csv->shape.dialect, input->data + record->offset, record->length) ?
			   FRAME_BLANK :
			   FRAME_RECORD;
}

static ErrorData *
describe_malformed(const CsvFormat *csv)
{
	int found = csv->scanned.nfields;
	const char *quote_hint =
		"Within a quoted field, write a quote twice.  If quotes have no special "
		"meaning in this file, set the reader's option \"quote\" to ''.";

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
	return fault_error(ERRCODE_BAD_COPY_FILE_FORMAT,
					   psprintf("record has only %d of the expected %d fields",
								found - (found == csv->field_count), csv->field_count),
					   NULL, NULL);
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

static ErrorData *
split_csv(Format *format, const Input *input, const Record *record, Field *fields)
{
	CsvFormat *csv = (CsvFormat *) format;
	CsvDialect dialect = csv->shape.dialect;
	CsvRecord scanned = csv->scanned;
	const char *text = input->data + record->offset;
	int count = csv->field_count;
	char *scratch;

	if (unlikely(repeats_header(csv, text, record->length)))
		return fault_error(ERRCODE_BAD_COPY_FILE_FORMAT, "record repeats the header", NULL,
						   "If files were joined, load them separately, with a wildcard.");
	if (unlikely(csv->is_malformed))
		return describe_malformed(csv);
	if (scanned.has_doubled_quote)
		enlargeStringInfo(&csv->unquoted, (int) record->length + INPUT_PADDING);
	scratch = csv->unquoted.data;
	for (int i = 0; i < count; i++)
		fields[i] = csv_value(&dialect, text, &scanned, i, &scratch);
	return NULL;
}

static char
get_character(Jsonb *options, const char *key, char fallback, bool may_be_empty)
{
	char *text = json_get_text(options, key);

	if (text == NULL)
		return fallback;
	if (strcmp(text, "\\t") == 0)
		return '\t';
	if (strlen(text) > 1 || (text[0] == '\0' && !may_be_empty) || IS_HIGHBIT_SET(text[0]) ||
		text[0] == '\n' || text[0] == '\r')
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be a single ASCII character other than a line end", key));
	return text[0];
}

Format *
csv_create(Jsonb *options)
{
	CsvFormat *csv = palloc0(sizeof(CsvFormat));
	CsvDialect *dialect = &csv->options.dialect;

	csv->base = (Format){begin_csv, frame_csv, split_csv};
	csv->options.has_header = json_get_bool(options, "header", true);
	dialect->delimiter = get_character(options, "delimiter", '\0', false);
	dialect->quote = get_character(options, "quote", '"', true);
	if (dialect->quote != '\0' && dialect->quote == dialect->delimiter)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("delimiter and quote must be different"));
	return &csv->base;
}
