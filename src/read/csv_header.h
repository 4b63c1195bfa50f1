/*
 * csv_header.h
 *	  Finds a CSV file's delimiter and header from its first rows.
 */
#ifndef BATCH_CSV_HEADER_H
#define BATCH_CSV_HEADER_H

#include "read/csv_scan.h"
#include "read/format.h"

typedef struct CsvShape
{
	CsvDialect dialect; /* on entry, a delimiter of '\0' is to be found */
	bool has_header;
	Field header;			 /* its text, if it has several fields */
	bool trailing_delimiter; /* each row ends with one */
} CsvShape;

extern Layout *csv_header_read(CsvShape *shape, Input *input, const WantedColumns *wanted);

/* Does the line hold nothing but delimiters, spaces and the DOS end-of-file mark? */
static inline bool
csv_is_blank(const CsvDialect *dialect, const char *text, uint32 length)
{
	for (uint32 i = 0; i < length; i++)
	{
		if (text[i] != dialect->delimiter && text[i] != ' ' && text[i] != '\t' && text[i] != '\x1A')
			return false;
	}
	return true;
}

/* Returns the field's value; one with doubled quotes is written to *scratch. */
static inline Field
csv_value(const CsvDialect *dialect, const char *text, const CsvRecord *record, int index,
		  char **scratch)
{
	CsvField field = csv_field(dialect, text, record, index);
	char *value = *scratch;

	if (!field.quoted || !record->has_doubled_quote)
		return (Field){field.length > 0 || field.quoted ? field.text : NULL, field.length};
	for (int i = 0; i < field.length; i += 1 + (field.text[i] == dialect->quote))
		*(*scratch)++ = field.text[i];
	return (Field){value, (int) (*scratch - value)};
}

#endif
