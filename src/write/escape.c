/*
 * escape.c
 *	  Sets up tables of escapes, and appends the text that needs them.
 */
#include "postgres.h"

#include "write/escape.h"

void
escape_add(Escapes *escapes, char byte, const char *replacement)
{
	bool is_new = escapes->replacements[(unsigned char) byte] == NULL;

	Assert(strlen(replacement) <= ESCAPE_MAX_LENGTH);
	if (is_new && byte == escapes->last_control[0] + 1)
		memset(escapes->last_control, byte, ESCAPE_STRIDE);
	else if (is_new && escapes->listed_count < ESCAPE_MAX_LISTED)
		memset(escapes->listed[escapes->listed_count++], byte, ESCAPE_STRIDE);
	else if (is_new)
		elog(ERROR, "too many characters to escape");
	escapes->replacements[(unsigned char) byte] = replacement;
}

void
escape_append_slowly(StringInfo out, Span text, const Escapes *escapes)
{
	char *place = span_reserve(out, text.length);

	for (int i = 0; i < text.length; i++)
	{
		const char *replacement = escapes->replacements[(unsigned char) text.data[i]];

		if (likely(replacement == NULL))
		{
			*place++ = text.data[i];
			continue;
		}
		out->len = (int) (place - out->data);
		place = span_reserve(out, ESCAPE_MAX_LENGTH + text.length - i);
		while (*replacement != '\0')
			*place++ = *replacement++;
	}
	out->len = (int) (place - out->data);
}
