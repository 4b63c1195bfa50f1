/*
 * framing.c
 *	  Helps formats to find their records in the input's buffer.
 *
 * Places are counted from the input's position, so that they stay valid when the
 * buffer is filled.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "exec/chunk.h"
#include "ipc/guc.h"
#include "read/framing.h"
#include "value/encoding.h"

/* Old DOS programs end a file with it. */
#define CONTROL_Z '\x1A'

/* For a record that goes on past the buffer.  Returns false at the end of the input. */
bool
framing_read_more(Input *input, const char *detail)
{
	if (input->at_end)
		return false;

	/* The last byte may be the CR of its line end. */
	input_check_record_size(input, Max(framing_size(input), 1) - 1, detail);
	input_fill(input);
	return true;
}

/* Reads until so many bytes are available.  Returns false if the input has fewer. */
bool
framing_has(Input *input, uint32 size)
{
	while (framing_size(input) < size && !input->at_end)
		input_fill(input);
	return framing_size(input) >= size;
}

/* A CRLF counts at its LF, so that it does not matter if the bytes end between the two. */
static inline void
consume(Input *input, uint32 size, bool *is_ascii)
{
	const char *text = framing_text(input);

	for (uint32 at = 0; (at = scan_line(text, at, size, is_ascii)) < size; at++)
		input->line += text[at] == '\n' || text[at + 1] != '\n';
	input->position += size;
}

void
framing_consume(Input *input, uint32 size)
{
	bool is_ascii;

	consume(input, size, &is_ascii);
}

/* Makes a record of the bytes between two places, and consumes up to its end. */
FrameResult
framing_take(Input *input, uint32 start, uint32 end, Record *record)
{
	framing_consume(input, start);
	if (unlikely(end - start > (uint32) guc_max_record_size))
		input_check_record_size(input, end - start, NULL);
	*record = (Record){input->position, end - start, input->line, true};
	consume(input, end - start, &record->is_ascii);
	return FRAME_RECORD;
}

/* Finds the next line end, which is then wholly in the buffer, or the end of the input. */
uint32
framing_find_line_end(Input *input, uint32 from, bool *is_ascii)
{
	do
		from = scan_line(framing_text(input), from, framing_size(input), is_ascii);
	while (unlikely(from + 1 >= framing_size(input)) && framing_read_more(input, NULL));
	return from;
}

bool
framing_is_blank(const char *text, uint32 length)
{
	uint32 first = scan_past_spaces(text, 0, length);

	return first + (first < length && text[first] == CONTROL_Z) == length;
}

/* Frames one physical line. */
FrameResult
framing_take_line(Input *input, Record *record)
{
	bool is_ascii = true;
	uint32 length = framing_find_line_end(input, 0, &is_ascii);
	const char *text = framing_text(input);

	if (unlikely(framing_size(input) == 0))
		return FRAME_END;
	if (unlikely(length > (uint32) guc_max_record_size))
		input_check_record_size(input, length, NULL);
	*record = (Record){input->position, length, input->line++, is_ascii};
	input->position += scan_past_line_end(text, length, framing_size(input));
	return framing_is_blank(text, length) ? FRAME_BLANK : FRAME_RECORD;
}

/* For a fault after which no further record can be trusted.  It fails the step. */
void
framing_refuse(const Input *input, int sqlerrcode, const char *message, const char *hint)
{
	ereport(ERROR,
			errcode(sqlerrcode),
			errmsg_internal("%s", message),
			hint != NULL ? errhint("%s", hint) : 0,
			errcontext("file \"%s\", line %lld", input->path, (long long) input->line));
}

void
framing_require_option(bool holds, const char *message)
{
	if (!holds)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg_internal("%s", message));
}

/* Returns a copy that has the padding which a field needs. */
Field
framing_copy(Field text)
{
	return (Field){memcpy(palloc0(text.length + INPUT_PADDING), text.text, text.length),
				   text.length};
}

/* Converts valid text, into the arena if it changes.  Returns NULL, or why it cannot. */
ErrorData *
framing_recode(Field *text, int from, int to, Arena *arena)
{
	int size = text->length * MAX_CONVERSION_GROWTH + 1;
	char *converted;

	if (from == to || from == PG_SQL_ASCII || to == PG_SQL_ASCII)
	{
		if (from == PG_SQL_ASCII && !pg_verify_mbstr(to, text->text, text->length, true))
			return fault_error(ERRCODE_CHARACTER_NOT_IN_REPERTOIRE,
							   psprintf("invalid byte sequence for encoding \"%s\"",
										pg_encoding_to_char(to)),
							   NULL, "Set the reader's option \"encoding\" to the file's.");
		return NULL;
	}

	converted = arena_alloc(arena, (Size) size + INPUT_PADDING);
	if (encoding_convert(text->text, text->length, from, to, converted) < text->length)
		return fault_error(
			ERRCODE_UNTRANSLATABLE_CHARACTER,
			psprintf("a character in encoding \"%s\" has no equivalent in encoding \"%s\"",
					 pg_encoding_to_char(from), pg_encoding_to_char(to)),
			NULL, NULL);
	text->text = converted;
	text->length = (int) strlen(converted);
	return NULL;
}

/* Empties the arena, and gives the record in the server's encoding. */
ErrorData *
framing_record_text(const Input *input, const Record *record, Arena *arena, Field *text)
{
	if (arena->used != NULL)
		arena_reset(arena);
	*text = (Field){input->data + record->offset, (int) record->length};
	return record->is_ascii ? NULL :
							  framing_recode(text, input->encoding, GetDatabaseEncoding(), arena);
}

/* Writes an element of an array literal, in at most twice its length and two bytes. */
char *
framing_append_element(char *literal, Field value)
{
	*literal++ = '"';
	for (int i = 0; i < value.length; i++)
	{
		if (value.text[i] == '"' || value.text[i] == '\\')
			*literal++ = '\\';
		*literal++ = value.text[i];
	}
	*literal++ = '"';
	return literal;
}

/* Calls the format's begin().  If that refuses the file, damage may be the cause. */
Layout *
framing_begin(Format *format, Input *input, const WantedColumns *wanted)
{
	MemoryContext caller = CurrentMemoryContext;
	Layout *volatile layout = NULL;

	PG_TRY();
	{
		layout = format->begin(format, input, wanted);
	}
	PG_CATCH();
	{
		int category = ERRCODE_TO_CATEGORY(geterrcode());

		MemoryContextSwitchTo(caller);
		if (category == ERRCODE_DATA_EXCEPTION || category == ERRCODE_PROGRAM_LIMIT_EXCEEDED ||
			category == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION)
			input_rule_out_damage(input);
		PG_RE_THROW();
	}
	PG_END_TRY();
	return layout;
}
