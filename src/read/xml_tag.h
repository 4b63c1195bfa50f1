/*
 * xml_tag.h
 *	  Finds the markup in XML text.
 */
#ifndef BATCH_XML_TAG_H
#define BATCH_XML_TAG_H

#include "read/format.h"
#include "read/scan.h"

typedef enum XmlTagKind
{
	TAG_START,
	TAG_EMPTY,
	TAG_END,
	TAG_OTHER,	 /* a comment, CDATA, a declaration or an instruction */
	TAG_REMAINS, /* text for which xml_tag_is_lost_in() holds */
} XmlTagKind;

typedef struct XmlTag
{
	XmlTagKind kind;
	uint32 start;
	uint32 end;
	Field name;
	int attribute_count;
} XmlTag;

typedef struct XmlAttribute
{
	Field name;
	Field value; /* as it is written, without its quotes */
	Field whole;
} XmlAttribute;

extern bool xml_tag_next(const char *text, uint32 from, uint32 size, XmlTag *tag);
extern bool xml_tag_is_sound(const char *text, const XmlTag *tag);
extern Field xml_tag_swallowed(const char *text, const XmlTag *tag);
extern bool xml_tag_next_name(Field *rest, Field *name);
extern void xml_tag_trim(Field *text, Oid type);
extern bool xml_tag_is_lost_in(const char *text, uint32 size);
extern bool xml_tag_next_attribute(Field *rest, XmlAttribute *attribute);

static inline bool
xml_tag_opens(const XmlTag *tag)
{
	return tag->kind == TAG_START || tag->kind == TAG_EMPTY;
}

/* What follows a tag's name, for xml_tag_next_attribute() */
static inline Field
xml_tag_attributes(const char *text, const XmlTag *tag)
{
	const char *start = tag->name.text + tag->name.length;

	return (Field){start, (int) (text + tag->end - start)};
}

static inline bool
xml_tag_is_padded(const Field *text)
{
	return text->length > 0 &&
		   (scan_is_space(text->text[0]) || scan_is_space(text->text[text->length - 1]));
}

static inline bool
xml_tag_same_name(Field one, Field other)
{
	return one.length == other.length && memcmp(one.text, other.text, one.length) == 0;
}

#endif
