/*
 * csv_value.c
 *	  Takes the escapes and doubled quotes out of a field.
 */
#include "postgres.h"

#include "read/csv_value.h"
#include "value/swar.h"

/* What a backslash makes of a letter, as in MySQL's and COPY's files; or -1 */
static int
control_character(char letter)
{
	static const char letters[] = "nrtb0Z";
	static const char controls[] = "\n\r\t\b\0\x1A";
	const char *found = memchr(letters, letter, sizeof(letters) - 1);

	return found != NULL ? controls[found - letters] : -1;
}

/* Goes a word at a time, so it needs padding after both the text and the scratch. */
static char *
drop_doubled_quotes(char quote, const char *text, const char *end, char *next)
{
	while (text < end)
	{
		uint64 word = swar_load(text);
		uint64 quotes = swar_match(word, quote) & SWAR_HIGH_BITS;
		int count = quotes != 0 ? pg_rightmost_one_pos64(quotes) / 8 + 1 : 8;

		swar_store(next, word);
		next += Min(count, end - text);
		text += count + (quotes != 0);
	}
	return next;
}

static char *
drop_escapes(char quote, char escape, char delimiter, const Field *field, char *next)
{
	const char *end = field->text + field->length;

	for (const char *text = field->text; text < end; text++)
	{
		char c = *text;

		if (c == quote && field->is_quoted)
			text++;
		else if (c == escape && text + 1 < end)
		{
			int control = escape == '\\' ? control_character(text[1]) : -1;

			if (control >= 0)
			{
				c = (char) control;
				text++;
			}
			else if (memchr((char[]){quote, escape, delimiter, '\n', '\r', '"', '\''}, text[1], 7))
				c = *++text;
		}
		*next++ = c;
	}
	return next;
}

/*
 * Moves the field's value to scratch, and returns the end of it.  An escape that
 * has no work to do is data, as in C:\data.
 */
char *
csv_unescape(char quote, char escape, char delimiter, Field *field, char *scratch)
{
	char *next;

	if (escape == '\\' && !field->is_quoted && field->length == 2 &&
		memcmp(field->text, "\\N", 2) == 0)
	{
		*field = (Field){NULL, 0};
		return scratch;
	}
	next = escape == '\0' ?
			   drop_doubled_quotes(quote, field->text, field->text + field->length, scratch) :
			   drop_escapes(quote, escape, delimiter, field, scratch);
	field->text = scratch;
	field->length = (int) (next - scratch);
	return next;
}
