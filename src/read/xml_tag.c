/*
 * xml_tag.c
 *	  Just enough of XML's syntax to tell where elements start and end.
 *
 * A tag cannot hold a "<", not even within quotes.  So one that is malformed ends at
 * the next, and spoils nothing after it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"

#include "read/scan.h"
#include "read/xml_tag.h"

/* These return the place after the tag, or 0 if the text ends first. */
static uint32
find_terminator(const char *text, uint32 from, uint32 size, const char *terminator)
{
	uint32 length = (uint32) strlen(terminator);

	for (uint32 at = from + length - 1; (at = scan_for(text, at, size, '>', '>')) < size; at++)
	{
		if (memcmp(text + at + 1 - length, terminator, length) == 0)
			return at + 1;
	}
	return 0;
}

/* A DOCTYPE ends for us at its "[", so that each declaration within is a tag of its own. */
static uint32
find_declaration_end(const char *text, uint32 at, uint32 size)
{
	for (; at < size; at++)
	{
		if (text[at] == '>' || text[at] == '[')
			return at + 1;
		if (text[at] == '"' || text[at] == '\'')
			at = scan_for(text, at + 1, size, text[at], text[at]);
	}
	return 0;
}

static bool
starts_with(const char *text, uint32 at, uint32 size, const char *prefix)
{
	return size - at >= strlen(prefix) && memcmp(text + at, prefix, strlen(prefix)) == 0;
}

static uint32
find_other_end(const char *text, uint32 start, uint32 size)
{
	static const char *const brackets[][2] = {{"<?", "?>"}, {"<!--", "-->"}, {"<![CDATA[", "]]>"}};

	for (size_t i = 0; i < lengthof(brackets); i++)
	{
		if (starts_with(text, start, size, brackets[i][0]))
			return find_terminator(text, start + strlen(brackets[i][0]), size, brackets[i][1]);
	}

	/* It may be the start of CDATA. */
	return starts_with(text, start, size, "<![") && size - start < strlen("<![CDATA[") ?
			   0 :
			   find_declaration_end(text, start, size);
}

static inline uint32
find_tag_end(const char *text, uint32 at, uint32 size, int *attribute_count)
{
	for (; at < size; at++)
	{
		if (text[at] == '>')
			return at + 1;
		if (text[at] == '"' || text[at] == '\'')
		{
			(*attribute_count)++;
			at = scan_for(text, at + 1, size, text[at], '<');
		}
		if (at < size && text[at] == '<')
			return at;
	}
	return 0;
}

static inline bool
ends_name(char c)
{
	return (unsigned char) c <= '>' &&
		   (c == '>' || c == '/' || c == '<' || c == '=' || scan_is_space(c));
}

/* Returns false if the text ends first; then tag->start is where a tag began, or size. */
bool
xml_tag_next(const char *text, uint32 from, uint32 size, XmlTag *tag)
{
	uint32 start = scan_for(text, from, size, '<', '<');
	uint32 name = start + 1;
	uint32 at;

	*tag = (XmlTag){TAG_OTHER, start};
	if (name >= size)
		return false;
	if (text[name] == '?' || text[name] == '!')
		return (tag->end = find_other_end(text, start, size)) != 0;

	name += text[name] == '/';
	for (at = name; at < size && !ends_name(text[at]);)
		at++;
	tag->name = (Field){text + name, (int) (at - name)};
	tag->end = find_tag_end(text, at, size, &tag->attribute_count);
	if (tag->end == 0 || at == name)
		return tag->end != 0;

	at = scan_before_spaces(text, start, tag->end);
	if (text[start + 1] == '/')
		tag->kind = TAG_END;
	else
		tag->kind = text[at - 1] == '>' && text[at - 2] == '/' ? TAG_EMPTY : TAG_START;
	return true;
}

/* Takes an attribute from the front of the text.  Returns false if there is none. */
bool
xml_tag_next_attribute(Field *rest, XmlAttribute *attribute)
{
	const char *text = rest->text;
	uint32 size = rest->length;
	uint32 start = scan_past_spaces(text, 0, size);
	uint32 equals = scan_for(text, start, size, '=', '=');
	uint32 quote = scan_for(text, equals, size, '"', '\'');
	uint32 end = quote < size ? scan_for(text, quote + 1, size, text[quote], text[quote]) : size;

	if (end == size)
		return false;
	*attribute = (XmlAttribute){
		.name = {text + start, (int) (scan_before_spaces(text, start, equals) - start)},
		.value = {text + quote + 1, (int) (end - quote - 1)},
		.whole = {text + start, (int) (end + 1 - start)},
	};
	*rest = (Field){text + end + 1, (int) (size - end - 1)};
	return true;
}

static bool
is_name(Field name)
{
	for (int i = 0; i < name.length; i++)
	{
		char c = name.text[i];

		if (!IS_HIGHBIT_SET(c) && !isalpha(c) && c != '_' && c != ':' &&
			(i == 0 || (!isdigit(c) && c != '-' && c != '.')))
			return false;
	}
	return name.length > 0;
}

static bool
is_declaration(const char *text, const XmlTag *tag)
{
	static const char *const keywords[] = {"<!DOCTYPE", "<!ENTITY", "<!ELEMENT", "<!ATTLIST",
										   "<!NOTATION"};

	for (size_t i = 0; i < lengthof(keywords); i++)
	{
		if (starts_with(text, tag->start, tag->end, keywords[i]))
			return true;
	}
	return false;
}

/* An unclosed comment would hide all up to the end of the next. */
static bool
is_sound_other(const char *text, const XmlTag *tag)
{
	uint32 at = tag->start + strlen("<!--");
	uint32 end = tag->end - strlen("-->");

	if (!starts_with(text, tag->start, tag->end, "<!--"))
		return text[tag->start + 1] == '?' ||
			   starts_with(text, tag->start, tag->end, "<![CDATA[") || is_declaration(text, tag);
	while ((at = scan_for(text, at, end, '-', '-')) < end && text[at + 1] != '-')
		at++;
	return at == end;
}

/* For markup that no parser will see.  If it is malformed, it may once have been an item. */
bool
xml_tag_is_sound(const char *text, const XmlTag *tag)
{
	Field rest;
	XmlAttribute attribute;

	if (tag->kind == TAG_OTHER || tag->kind == TAG_REMAINS)
		return tag->kind == TAG_OTHER && is_sound_other(text, tag);
	rest = xml_tag_attributes(text, tag);
	while (tag->kind != TAG_END && scan_is_space(*rest.text) &&
		   xml_tag_next_attribute(&rest, &attribute))
	{
		if (!is_name(attribute.name))
			return false;
	}
	return is_name(tag->name) && text[tag->end - 1] == '>' &&
		   scan_past_spaces(rest.text, 0, rest.length) + 1 + (tag->kind == TAG_EMPTY) ==
			   (uint32) rest.length;
}

/*
 * An instruction or CDATA that has lost its end runs on to that of the next, and is still
 * well-formed.  Returns what it would then have hidden, or no text if it shows no sign of that.
 * CDATA is meant to hold markup, and is cut at "]]" to hold other CDATA.
 */
Field
xml_tag_swallowed(const char *text, const XmlTag *tag)
{
	Field inside = {text + tag->start + 1, (int) (tag->end - tag->start - 1)};

	if (inside.text[0] == '?')
		return inside;
	if (!starts_with(text, tag->start, tag->end, "<![CDATA[") ||
		starts_with(text, tag->end - strlen("]]]>"), tag->end, "]]]>"))
		return (Field){0};
	for (uint32 at = tag->start; (at = scan_for(text, at + 1, tag->end, '<', '<')) < tag->end;)
	{
		if (starts_with(text, at, tag->end, "<![CDATA["))
			return inside;
	}
	return (Field){0};
}

/* Takes the name after the next "<", whatever that stands in.  Returns false if there is none. */
bool
xml_tag_next_name(Field *rest, Field *name)
{
	uint32 size = rest->length;
	uint32 start = scan_for(rest->text, 0, size, '<', '<') + 1;
	uint32 end = start;

	if (start > size)
		return false;
	while (end < size && !ends_name(rest->text[end]))
		end++;
	*name = (Field){rest->text + start, (int) (end - start)};
	*rest = (Field){rest->text + end, (int) (size - end)};
	return true;
}

/* Does text between tags hold the end of an empty element, as in: row id="1"/> */
bool
xml_tag_is_lost_in(const char *text, uint32 size)
{
	for (uint32 at = 1; (at = scan_for(text, at, size, '>', '>')) < size; at++)
	{
		uint32 end = scan_before_spaces(text, 0, at - 1);

		if (text[at - 1] == '/' && end > 0 && (text[end - 1] == '"' || text[end - 1] == '\''))
			return true;
	}
	return false;
}

/* As in XML Schema, white space around an element's text is only layout, unless it is a string. */
void
xml_tag_trim(Field *text, Oid type)
{
	uint32 start;

	if (!xml_tag_is_padded(text) || type == CHAROID || type == JSONOID ||
		TypeCategory(type) == TYPCATEGORY_STRING)
		return;
	start = scan_past_spaces(text->text, 0, text->length);
	*text = (Field){text->text + start,
					(int) (scan_before_spaces(text->text, start, text->length) - start)};
}
