/*
 * line_format.c
 *	  Records as they are, or cut up by a regular expression.
 *
 * With record_start, a record runs from a line that matches it to the next such
 * line.  Lines before the first are a malformed record, as they belong to none.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "regex/regex.h"
#include "utils/builtins.h"

#include "exec/chunk.h"
#include "exec/columns.h"
#include "read/fixed_length.h"
#include "read/formats.h"
#include "read/framing.h"
#include "read/header.h"
#include "value/encoding.h"
#include "value/json.h"

typedef struct LineFormat
{
	Format base;
	FixedLength records;
	text *pattern; /* or NULL */
	text *record_start;
	int group_count;
	regmatch_t *groups; /* after the whole match */
	Arena scratch;
	bool lacks_start; /* the record just framed */
} LineFormat;

const char *const line_format_options[] = {"pattern", "record_start", "record_length", NULL};

/* Core's cache keeps it, but only until a few others have been compiled. */
static regex_t *
compile(text *pattern)
{
	return RE_compile_and_cache(pattern, REG_ADVANCED, DEFAULT_COLLATION_OID);
}

/* The text is in the server's encoding.  Groups are given in characters. */
static bool
matches(LineFormat *format, text *pattern, Field text, int group_count)
{
	pg_wchar *wide = arena_alloc(&format->scratch, sizeof(pg_wchar) * (text.length + 1));
	int length = pg_mb2wchar_with_len(text.text, wide, text.length);
	regex_t *expression = compile(pattern);
	int result = pg_regexec(expression, wide, length, 0, NULL, group_count, format->groups, 0);
	char message[100];

	if (result == REG_OKAY || result == REG_NOMATCH)
		return result == REG_OKAY;
	CHECK_FOR_INTERRUPTS();
	pg_regerror(result, expression, message, sizeof(message));
	ereport(ERROR,
			errcode(ERRCODE_INVALID_REGULAR_EXPRESSION),
			errmsg("regular expression failed: %s", message));
}

/* Its bytes have not been checked yet. */
static bool
starts_record(LineFormat *format, const Input *input, const Record *line)
{
	Field text = {input->data + line->offset, (int) line->length};
	char *valid = line->is_ascii ? NULL :
								   encoding_to_storable(text.text, text.length, input->encoding);
	bool result;

	arena_reset(&format->scratch);
	result = matches(format, format->record_start,
					 valid != NULL ? (Field){valid, (int) strlen(valid)} : text, 0);
	if (valid != NULL)
		pfree(valid);
	return result;
}

/* Adds lines to the record, but not the blank ones at its end. */
static void
gather_lines(LineFormat *format, Input *input, Record *record)
{
	for (;;)
	{
		InputMark mark = input_mark(input, input->position, input->line);
		Record line;
		FrameResult result = fixed_length_frame(&format->records, input, &line);

		CHECK_FOR_INTERRUPTS();
		if (result == FRAME_END || (result == FRAME_RECORD && starts_record(format, input, &line)))
		{
			input_seek(input, mark);
			return;
		}
		input_check_record_size(
			input, line.offset + line.length - record->offset,
			"So much follows a line without another that matches record_start.");
		if (result == FRAME_RECORD)
		{
			record->length = line.offset + line.length - record->offset;
			record->is_ascii &= line.is_ascii;
		}
	}
}

static FrameResult
frame_line(Format *base, Input *input, Record *record)
{
	LineFormat *format = (LineFormat *) base;
	FrameResult result = fixed_length_frame(&format->records, input, record);

	if (result == FRAME_RECORD && format->record_start != NULL)
	{
		format->lacks_start = !starts_record(format, input, record);
		gather_lines(format, input, record);
	}
	return result;
}

static ErrorData *
take_groups(LineFormat *format, Field text, bool is_ascii, Field *fields)
{
	if (!matches(format, format->pattern, text, format->group_count + 1))
		return fault_error(ERRCODE_BAD_COPY_FILE_FORMAT, "record does not match the pattern", NULL,
						   NULL);
	for (int i = 0; i < format->group_count; i++)
	{
		int start = (int) format->groups[i + 1].rm_so;
		int end = (int) format->groups[i + 1].rm_eo;

		if (!is_ascii && start >= 0)
		{
			start = pg_mbcharcliplen(text.text, text.length, start);
			end = pg_mbcharcliplen(text.text, text.length, end);
		}
		fields[i] = start >= 0 ? (Field){text.text + start, end - start} : (Field){0};
	}
	return NULL;
}

/* Returns where the line that starts at the given place ends. */
static uint32
find_inner_end(const LineFormat *format, int encoding, Field text, uint32 start)
{
	uint32 end = text.length;

	if (!format->records.has_lines)
		end = fixed_length_advance(encoding, text.text, start, end, format->records.length);
	return scan_for(text.text, start, end, '\n', '\r');
}

static Field
make_array(LineFormat *format, Field text)
{
	/* At worst each byte is a line: it is escaped, and gets two quotes and a comma. */
	char *literal = arena_alloc(&format->scratch, (Size) text.length * 5 + 1 + INPUT_PADDING);
	char *next = literal;

	for (uint32 start = 0; start < (uint32) text.length;)
	{
		uint32 end = find_inner_end(format, GetDatabaseEncoding(), text, start);

		*next++ = start == 0 ? '{' : ',';
		next = framing_append_element(next, (Field){text.text + start, (int) (end - start)});
		start = scan_past_line_end(text.text, end, text.length);
	}
	*next++ = '}';
	return (Field){literal, (int) (next - literal)};
}

/* Lines may well have lost their trailing spaces, but a piece is short only if the file is. */
static ErrorData *
check_length(const LineFormat *format, const Input *input, const Record *record)
{
	const FixedLength *fixed = &format->records;
	Field text = {input->data + record->offset, (int) record->length};
	ErrorData *error = NULL;

	for (uint32 start = 0; fixed->length > 0 && start < record->length && error == NULL;)
	{
		uint32 end = find_inner_end(format, input->encoding, text, start);
		Record line = {record->offset + start, end - start, record->line, record->is_ascii};

		error = fixed_length_check(fixed, input, &line, fixed->has_lines ? 0 : fixed->length, NULL);
		start = scan_past_line_end(text.text, end, record->length);
	}
	return error;
}

static ErrorData *
split_line(Format *base, const Input *input, const Record *record, Field *fields)
{
	LineFormat *format = (LineFormat *) base;
	Field text;
	ErrorData *error = check_length(format, input, record);

	if (error == NULL)
		error = framing_record_text(input, record, &format->scratch, &text);
	if (error != NULL)
		return error;
	if (format->lacks_start)
		return fault_error(ERRCODE_BAD_COPY_FILE_FORMAT,
						   "first line of record does not match record_start", NULL,
						   "If the file has a header, set the reader's option \"skip_lines\".");
	if (format->pattern != NULL)
		return take_groups(format, text, record->is_ascii, fields);
	fields[0] = format->record_start != NULL ? make_array(format, text) : text;
	return NULL;
}

/* A table's only column, or else the one of our own name; the others take their defaults. */
static List *
choose_columns(Format *base, List *target_columns)
{
	LineFormat *format = (LineFormat *) base;
	Column *own = columns_make_text(format->record_start != NULL ? "lines" : "line");
	const char *const names[] = {own->name, "_file", "_line"};
	List *columns = NIL;

	if (format->pattern != NULL)
		return target_columns;
	if (columns_find(target_columns, own->name) == NULL)
	{
		if (target_columns != NIL &&
			header_layout_by_position(&(WantedColumns){target_columns}, 1)->field_count == 1)
			return target_columns;
		if (format->record_start != NULL)
			own->type = TEXTARRAYOID;
		columns = list_make1(own);
	}
	for (size_t i = 0; i < lengthof(names); i++)
	{
		if (columns_find(target_columns, names[i]) != NULL)
			columns = lappend(columns, columns_find(target_columns, names[i]));
	}
	return columns;
}

static Layout *
begin_line(Format *base, Input *input, const WantedColumns *wanted)
{
	LineFormat *format = (LineFormat *) base;
	WantedColumns chosen = *wanted;
	bool has_records = fixed_length_begin(&format->records, input);
	Layout *layout;

	if (!wanted->are_listed)
		chosen.columns = choose_columns(base, wanted->columns);
	layout = header_layout_by_position(&chosen, format->group_count);
	if (layout->field_count != Max(format->group_count, 1))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				format->pattern != NULL ?
				errmsg("number of groups in pattern (%d) does not match number of columns (%d)",
					   format->group_count, layout->field_count) :
				errmsg("a line reader with no pattern gives one column, not %d", layout->field_count),
				errhint("List what it gives in the reader's option \"columns\"."));
	layout->is_recoded = true;
	layout->is_by_lines = format->records.has_lines;
	return has_records ? layout : NULL;
}

static text *
get_expression(Jsonb *options, const char *key)
{
	text *expression;

	if (json_get(options, key) == NULL)
		return NULL;
	expression = cstring_to_text(json_require_text(options, key));
	(void) compile(expression);
	return expression;
}

Format *
line_format_create(Jsonb *options)
{
	LineFormat *format = palloc0(sizeof(LineFormat));

	format->base = (Format){begin_line, frame_line, split_line, choose_columns};
	format->records = fixed_length_option(options);
	format->record_start = get_expression(options, "record_start");
	format->base.last_may_grow = format->record_start != NULL;
	format->pattern = get_expression(options, "pattern");
	if (format->pattern != NULL)
		format->group_count = (int) compile(format->pattern)->re_nsub;
	if (format->pattern != NULL &&
		(format->group_count == 0 || format->group_count > MaxHeapAttributeNumber))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("pattern must have between 1 and %d groups", MaxHeapAttributeNumber),
				errhint("Put parentheses around the part that each column is to get."));
	format->groups = palloc(sizeof(regmatch_t) * (format->group_count + 1));
	arena_init(&format->scratch);
	return &format->base;
}
