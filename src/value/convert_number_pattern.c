/*
 * convert_number_pattern.c
 *	  Reads numbers by a to_number() pattern or a COBOL picture, strictly.
 *
 * to_number() drops what it does not expect, so that '12x4' or a digit too many
 * gives a wrong number and no error.  We match the whole text, and respell it for
 * the type's conversion.  A picture is a pattern whose 9s cannot be left out.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#include "value/convert_internal.h"

/* A fraction's zeros may have to be supplied, within RESPELLING_GROWTH. */
#define MAX_POSITIONS 50

typedef enum AffixKind
{
	AFFIX_LITERAL,
	AFFIX_SIGN,
	AFFIX_MINUS,
	AFFIX_PLUS,
	AFFIX_CURRENCY,
	AFFIX_EXPONENT,
	AFFIX_BRACKETS,
} AffixKind;

/* What stands before or after the digits */
typedef struct Affix
{
	AffixKind kind;
	char *literal;
} Affix;

static const struct
{
	const char *name;
	AffixKind kind;
} keywords[] = {
	{"SG", AFFIX_SIGN},		{"S", AFFIX_SIGN},	   {"MI", AFFIX_MINUS},		 {"PL", AFFIX_PLUS},
	{"PR", AFFIX_BRACKETS}, {"L", AFFIX_CURRENCY}, {"EEEE", AFFIX_EXPONENT},
};

typedef struct NumberPattern
{
	List *prefix;
	List *suffix;

	/* '0' for a digit, '9' for one that may be left out, else a separator */
	StringInfoData whole;
	int required_whole; /* positions, from the right */
	int fraction;
	int required_fraction;
	char point; /* 'V' if it is implied; '\0' if there is none */

	bool takes_minus; /* before the digits, though the pattern has no sign */
	bool has_brackets;
	bool may_overpunch;
} NumberPattern;

typedef struct Match
{
	Cursor cursor;
	char *next; /* of the result */
	bool has_sign;
	bool negative;
} Match;

/* Only a number's first sign is taken. */
static bool
take_sign(Match *match, bool minus, bool plus)
{
	if (match->has_sign)
		return false;
	match->negative = minus && cursor_take(&match->cursor, "-");
	return match->has_sign = match->negative || (plus && cursor_take(&match->cursor, "+"));
}

static bool
copy_exponent(Match *match)
{
	Cursor *cursor = &match->cursor;

	if (!cursor_take(cursor, "e") && !cursor_take(cursor, "E"))
		return false;
	*match->next++ = 'e';
	if (cursor_take(cursor, "-") || cursor_take(cursor, "+"))
		*match->next++ = cursor->next[-1];
	return cursor_copy_digits(cursor, &match->next) > 0;
}

static bool
match_affix(const Affix *affix, Match *match)
{
	/* The dollar; the euro, pound, yen and rupee in UTF-8 */
	static const char *const currencies[] = {"$", "\xE2\x82\xAC", "\xC2\xA3", "\xC2\xA5",
											 "\xE2\x82\xB9"};

	if (affix->kind == AFFIX_LITERAL)
		return cursor_take(&match->cursor, affix->literal);
	if (affix->kind == AFFIX_EXPONENT)
		return copy_exponent(match);
	if (affix->kind != AFFIX_CURRENCY)
		(void) take_sign(match, affix->kind != AFFIX_PLUS, affix->kind != AFFIX_MINUS);
	for (size_t i = 0; affix->kind == AFFIX_CURRENCY && i < lengthof(currencies); i++)
	{
		if (cursor_take(&match->cursor, currencies[i]))
			break;
	}
	return true;
}

/* Spaces are padding, and may stand around any affix. */
static bool
match_affixes(List *affixes, Match *match)
{
	ListCell *cell;

	foreach(cell, affixes)
	{
		cursor_skip_spaces(&match->cursor);
		if (!match_affix(lfirst(cell), match))
			return false;
	}
	cursor_skip_spaces(&match->cursor);
	return true;
}

/* The digits before the point are aligned at their right end, so that is found first. */
static bool
copy_whole_part(const NumberPattern *pattern, Match *match)
{
	Cursor *cursor = &match->cursor;
	const char *start = cursor->next;
	const char *positions;
	int length;

	while (cursor_copy_digits(cursor, &match->next) > 0 && cursor->end - cursor->next > 1 &&
		   strchr(pattern->whole.data, *cursor->next) != NULL &&
		   isdigit((unsigned char) cursor->next[1]))
		cursor->next++;
	length = (int) (cursor->next - start);
	if (length < pattern->required_whole || length > pattern->whole.len)
		return false;

	positions = pattern->whole.data + pattern->whole.len - length;
	for (int i = 0; i < length; i++)
	{
		if (isdigit((unsigned char) positions[i]) ? !isdigit((unsigned char) start[i]) :
													start[i] != positions[i])
			return false;
	}
	return true;
}

/* The last digit carries the sign: as EBCDIC's zones come out in ASCII, or as p to y. */
static bool
copy_overpunched_digit(Match *match)
{
	static const char punches[] = "{ABCDEFGHI}JKLMNOPQRpqrstuvwxy";
	Cursor *cursor = &match->cursor;
	const char *punch = cursor->next < cursor->end ? strchr(punches, *cursor->next) : NULL;

	if (punch == NULL)
		return false;
	cursor->next++;
	*match->next++ = (char) ('0' + (punch - punches) % 10);
	match->negative = punch - punches >= 10;
	return match->has_sign = true;
}

/* For a pattern of nothing but digits, of which the last few may be a fraction */
static bool
copy_packed_digits(const NumberPattern *pattern, Match *match)
{
	char *start = match->next;
	int count = cursor_copy_digits(&match->cursor, &match->next);
	int missing;

	if (pattern->may_overpunch && !match->has_sign && !take_sign(match, true, true))
		count += copy_overpunched_digit(match);
	if (count == 0 || count > pattern->whole.len + pattern->fraction ||
		count < (pattern->required_whole > 0 ? pattern->required_whole + pattern->fraction :
											   pattern->required_fraction))
		return false;
	if (pattern->fraction == 0)
		return true;

	missing = Max(pattern->fraction + 1 - count, 0);
	memmove(start + missing, start, count);
	memset(start, '0', missing);
	start += count + missing - pattern->fraction;
	memmove(start + 1, start, pattern->fraction);
	*start = '.';
	match->next += missing + 1;
	return true;
}

static bool
copy_digits(const NumberPattern *pattern, Match *match)
{
	char *start = match->next;
	int fraction;

	if (pattern->point == 'V' || pattern->may_overpunch)
		return copy_packed_digits(pattern, match);
	if (!copy_whole_part(pattern, match))
		return false;
	if (pattern->point == '\0' || !cursor_take(&match->cursor, (char[]){pattern->point, '\0'}))
		return match->next > start && pattern->required_fraction == 0;

	*match->next++ = '.';
	fraction = cursor_copy_digits(&match->cursor, &match->next);
	return match->next > start + 1 && fraction >= pattern->required_fraction &&
		   fraction <= pattern->fraction;
}

static int
respell_by_pattern(const Converter *converter, const char *text, int length, char *result)
{
	const NumberPattern *pattern = converter->pattern;
	Match match = {cursor_trimmed(text, length), result + 1};

	if (pattern->has_brackets && cursor_take(&match.cursor, "<"))
	{
		if (match.cursor.next == match.cursor.end || *--match.cursor.end != '>')
			return -1;
		match.has_sign = match.negative = true;
	}

	/* Both -$5 and $-5 are usual. */
	(void) take_sign(&match, pattern->takes_minus, pattern->takes_minus);
	if (!match_affixes(pattern->prefix, &match))
		return -1;
	(void) take_sign(&match, pattern->takes_minus, pattern->takes_minus);
	if (!copy_digits(pattern, &match) || !match_affixes(pattern->suffix, &match) ||
		match.cursor.next != match.cursor.end)
		return -1;

	result[0] = match.negative ? '-' : '+';
	return convert_drop_zero_fraction(converter, result, (int) (match.next - result));
}

/* Writes a COBOL picture, such as S9(7)V99 or -ZZ9.99, as a pattern. */
static const char *
translate_picture(const Converter *converter, const char *picture)
{
	StringInfo pattern = makeStringInfo();

	while (*picture != '\0')
	{
		char symbol = (char) pg_ascii_toupper(*picture++);
		long count = 1;
		char *end;

		if (*picture == '(')
		{
			count = strtol(picture + 1, &end, 10);
			if (*end != ')' || count < 1 || count > MAX_POSITIONS || !strchr("9Z", symbol))
				convert_refuse_pattern(converter,
									   psprintf("Only 9 and Z can be repeated, from 1 to %d times.",
												MAX_POSITIONS));
			picture = end + 1;
		}
		if (symbol == '-' || symbol == '+')
			appendStringInfoString(pattern, symbol == '-' ? "MI" : "SG");
		else
			while (count-- > 0)
				appendStringInfoChar(pattern, symbol == '9' ? '0' : symbol == 'Z' ? '9' : symbol);
	}
	return pattern->data;
}

static bool
is_picture(const char *pattern)
{
	return strchr(pattern, '"') == NULL &&
		   (strstr(pattern, "9(") != NULL || strpbrk(pattern, "Zz") != NULL);
}

/* Returns what follows the affix that the text starts with. */
static const char *
add_affix(const Converter *converter, NumberPattern *pattern, List **affixes, const char *text)
{
	Affix *affix = palloc0(sizeof(Affix));

	if (*text == ' ')
		return text + 1;
	if (pg_strncasecmp(text, "FM", 2) == 0)
		return text + 2;
	for (size_t i = 0; i < lengthof(keywords); i++)
	{
		if (pg_strncasecmp(text, keywords[i].name, strlen(keywords[i].name)) != 0)
			continue;
		affix->kind = keywords[i].kind;
		pattern->takes_minus &= affix->kind == AFFIX_CURRENCY || affix->kind == AFFIX_EXPONENT;
		if (affix->kind == AFFIX_BRACKETS)
			pattern->has_brackets = true;
		else
			*affixes = lappend(*affixes, affix);
		return text + strlen(keywords[i].name);
	}
	if (!IS_HIGHBIT_SET(*text) && isalnum((unsigned char) *text))
		convert_refuse_pattern(
			converter,
			psprintf("\"%s\" is not supported there.  Text must be in double quotes.", text));
	*affixes = lappend(*affixes, affix);
	return convert_take_literal(text, &affix->literal);
}

/* Returns what follows the positions that the text starts with. */
static const char *
add_positions(const Converter *converter, NumberPattern *pattern, const char *text)
{
	bool has_comma = converter->spelling.decimal_mark == DECIMAL_MARK_COMMA;
	const char *first_required;
	char symbol;

	for (; (symbol = (char) pg_ascii_toupper(*text)) != '\0'; text++)
	{
		if (symbol == 'G')
			symbol = has_comma ? '.' : ',';
		else if (symbol != '9' && symbol != '0' &&
				 !(strchr(", '", symbol) != NULL && (text[1] == '9' || text[1] == '0')))
			break;
		appendStringInfoChar(&pattern->whole, symbol);
	}
	first_required = strchr(pattern->whole.data, '0');
	pattern->required_whole = first_required != NULL ? (int) strlen(first_required) : 0;
	if (symbol != '.' && symbol != 'D' && symbol != 'V')
		return text;

	pattern->point = symbol != 'D' ? symbol : has_comma ? ',' : '.';
	for (text++; *text == '9' || *text == '0'; text++)
	{
		pattern->fraction++;
		if (*text == '0')
			pattern->required_fraction = pattern->fraction;
	}
	return text;
}

Respelling
convert_choose_number_pattern(Converter *converter)
{
	NumberPattern *pattern = palloc0(sizeof(NumberPattern));
	const char *text = converter->spelling.pattern;

	pattern->takes_minus = !is_picture(text);
	if (is_picture(text))
		text = translate_picture(converter, text);
	pattern->may_overpunch = pg_ascii_toupper(text[0]) == 'S' &&
							 text[1 + strspn(text + 1, "90Vv")] == '\0';
	initStringInfo(&pattern->whole);

	while (*text != '\0' && strchr("90.DdVv", *text) == NULL)
		text = add_affix(converter, pattern, &pattern->prefix, text);
	text = add_positions(converter, pattern, text);
	while (*text != '\0')
		text = add_affix(converter, pattern, &pattern->suffix, text);

	if (pattern->whole.len + pattern->fraction == 0 || pattern->fraction > MAX_POSITIONS)
		convert_refuse_pattern(converter,
							   psprintf("It must have a digit, and at most %d after the point.",
										MAX_POSITIONS));
	if (pattern->point != '\0' &&
		(pattern->point == 'V' ? (int) strspn(pattern->whole.data, "90") < pattern->whole.len :
								 strchr(pattern->whole.data, pattern->point) != NULL))
		convert_refuse_pattern(converter, "Its separator of thousands does not go with its point.");
	converter->pattern = pattern;
	return respell_by_pattern;
}
