/*
 * convert_separators.c
 *	  Respells numbers as people write them: 1,234.50, 1.234,50, 1 234,50, (12.50).
 *
 * Thousands must be grouped properly, which is what tells most numbers' decimal
 * mark.  Only one such as 1,234 has two readings.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "errors.h"
#include "value/convert_internal.h"

#define BOTH_MARKS (1 << DECIMAL_MARK_POINT | 1 << DECIMAL_MARK_COMMA)

/* No longer number says anything about its column. */
#define MAX_EVIDENCE_LENGTH 64

#define UTF8_MINUS "\xE2\x88\x92"

static inline bool
take_utf8(Cursor *cursor, const char *character)
{
	return cursor->next < cursor->end && *cursor->next == *character &&
		   GetDatabaseEncoding() == PG_UTF8 && cursor_take(cursor, character);
}

/* Returns the separator of thousands that comes next, having stepped over it; or NULL. */
static const char *
take_separator(Cursor *cursor, DecimalMark mark)
{
	/* No-break spaces, wide and narrow; a thin space; an apostrophe */
	static const char *const typographic[] = {"\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x89",
											  "\xE2\x80\x99"};
	const char *const plain[] = {mark == DECIMAL_MARK_COMMA ? "." : ",", " ", "'"};

	for (size_t i = 0; i < lengthof(plain); i++)
	{
		if (cursor_take(cursor, plain[i]))
			return plain[i];
	}
	for (size_t i = 0; i < lengthof(typographic); i++)
	{
		if (take_utf8(cursor, typographic[i]))
			return typographic[i];
	}
	return NULL;
}

/* Copies the digits before the mark.  Groups have three, or in India two before the last. */
static bool
copy_whole_part(Cursor *cursor, DecimalMark mark, char **result)
{
	const char *start = cursor->next;
	int first = cursor_copy_digits(cursor, result);
	const char *separator;
	int usual;
	int width;

	if (first == 0 || first > 3 || *start == '0' ||
		(separator = take_separator(cursor, mark)) == NULL)
		return true;

	usual = width = cursor_copy_digits(cursor, result);
	while (width == usual && cursor_take(cursor, separator))
		width = cursor_copy_digits(cursor, result);
	return width == 3 && (usual == 3 || (usual == 2 && first <= 2 && *separator == ','));
}

/* Steps over a sign at either end, or the brackets of a negative amount. */
static bool
take_minus(Cursor *cursor)
{
	if (cursor_take(cursor, "-") || take_utf8(cursor, UTF8_MINUS))
		return true;
	if (cursor_take(cursor, "+") || cursor->next == cursor->end)
		return false;
	if (cursor->end[-1] == '-' || (cursor->end[-1] == ')' && cursor_take(cursor, "(")))
	{
		cursor->end--;
		return true;
	}
	return false;
}

/* Returns the length of the number with a point and no separators, or -1 if it is none. */
static int
respell_under(DecimalMark mark, const char *text, int length, char *result)
{
	Cursor cursor = cursor_trimmed(text, length);
	char *next = result;
	char *digits;
	bool has_digits;

	if (take_minus(&cursor))
		*next++ = '-';
	digits = next;
	if (!copy_whole_part(&cursor, mark, &next))
		return -1;
	has_digits = next > digits;
	if (cursor_take(&cursor, mark == DECIMAL_MARK_COMMA ? "," : "."))
	{
		*next++ = '.';
		if (cursor_copy_digits(&cursor, &next) > 0)
			has_digits = true;
		else if (mark == DECIMAL_MARK_COMMA)
			return -1;
	}
	if (cursor_take(&cursor, "e") || cursor_take(&cursor, "E"))
	{
		*next++ = 'e';
		if (cursor_take(&cursor, "-") || cursor_take(&cursor, "+"))
			*next++ = cursor.next[-1];
		if (cursor_copy_digits(&cursor, &next) == 0)
			return -1;
	}
	return has_digits && cursor.next == cursor.end ? (int) (next - result) : -1;
}

int
convert_possible_marks(const char *text, int length)
{
	char unused[MAX_EVIDENCE_LENGTH + RESPELLING_GROWTH];
	int marks = 0;
	int i = 0;

	while (i < length && text[i] != '.' && text[i] != ',')
		i++;
	if (i == length || length > MAX_EVIDENCE_LENGTH)
		return 0;
	for (DecimalMark mark = DECIMAL_MARK_POINT; mark <= DECIMAL_MARK_COMMA; mark++)
		marks |= (respell_under(mark, text, length, unused) >= 0) << mark;
	return marks;
}

/* Returns the length of a respelled number, less the ".0" that an integer cannot have. */
int
convert_drop_zero_fraction(const Converter *converter, const char *number, int length)
{
	int point = length - 1;

	if (converter->kind != VALUE_INTEGER)
		return length;
	while (point > 0 && number[point] == '0')
		point--;
	return point > 0 && point < length - 1 && number[point] == '.' ? point : length;
}

int
convert_respell_number(const Converter *converter, const char *text, int length, char *result)
{
	DecimalMark mark = converter->spelling.decimal_mark;
	int size;

	/* 1.234 is taken to have a decimal point, but the integer 1.000 is not taken to be 1. */
	if (mark == DECIMAL_MARK_UNSTATED && convert_possible_marks(text, length) == BOTH_MARKS &&
		(converter->kind == VALUE_INTEGER || memchr(text, ',', length) != NULL))
		return -1;
	size = respell_under(mark, text, length, result);
	return size < 0 ? -1 : convert_drop_zero_fraction(converter, result, size);
}

/*
 * For a text that could not be respelled.  Raises an error unless the input
 * function can be trusted with it, as with NaN or with what is no number at all.
 */
void
convert_refuse_number(const Converter *converter, const char *string)
{
	DecimalMark mark = converter->spelling.decimal_mark;
	int marks = convert_possible_marks(string, (int) strlen(string));
	const char *hint = "Set the reader's decimal_mark to '.' or ','.";

	/* 1,5 is no integer under either mark. */
	if (mark == DECIMAL_MARK_UNSTATED && marks != 0 && strchr(string, ',') != NULL &&
		(marks == BOTH_MARKS || converter->kind != VALUE_INTEGER))
		ereport(ERROR,
				errcode(ERRCODE_BATCH_AMBIGUOUS_VALUE),
				marks == BOTH_MARKS ? errmsg("number \"%s\" is ambiguous", string) :
				errmsg("number \"%s\" has a decimal comma, but its column does not clearly have one", string),
				errhint("%s", hint));
	if (marks != 0 || (mark == DECIMAL_MARK_COMMA && strchr(string, '.') != NULL))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("invalid input syntax for type %s: \"%s\"", format_type_be(converter->type), string),
				errdetail("The column's decimal mark is \"%c\".", mark == DECIMAL_MARK_COMMA ? ',' : '.'),
				errhint("If it should be the other, set the reader's decimal_mark."));
}
