/*
 * csv_scan.h
 *	  Finds the end of one CSV record and of its fields.
 *
 * A record ends at an LF, CR or CRLF outside quotes, or at the end of the
 * input.  A field is quoted if it starts with the quote; within it a doubled
 * quote stands for one.  A quote anywhere else in an unquoted field is data.  An
 * escape takes the meaning from the byte or the CRLF after it, in quotes or not.
 */
#ifndef BATCH_CSV_SCAN_H
#define BATCH_CSV_SCAN_H

#include "read/record_run.h"

/* The scanner may load, but not use, this many bytes past its input. */
#define CSV_SCAN_PADDING 64

#define CSV_MAX_DELIMITER 16

typedef struct CsvDialect
{
	char delimiter;	   /* its first byte */
	char quote;		   /* '\0' if nothing is quoted */
	bool spaced;	   /* one space after a delimiter belongs to it */
	bool trims;		   /* spaces and tabs around a field are not part of it */
	char escape;	   /* '\0' for none */
	uint8 tail_length; /* of the delimiter's other bytes */
	char tail[CSV_MAX_DELIMITER - 1];
} CsvDialect;

typedef enum CsvScanResult
{
	CSV_RECORD,
	CSV_INCOMPLETE,		  /* more input is needed to tell */
	CSV_INCOMPLETE_QUOTE, /* the same, and the input ends within quotes */
	CSV_UNCLOSED_QUOTE,
	CSV_TEXT_AFTER_QUOTE,
	CSV_TOO_MANY_FIELDS, /* found at the first field past max_fields */
} CsvScanResult;

typedef struct CsvRecord
{
	/* Set by the caller */
	int max_fields;
	uint32 *field_ends; /* room for max_fields + CSV_SCAN_PADDING */

	/* Set for CSV_RECORD; after a misplaced quote, nfields counts its field */
	int nfields;
	uint32 length;		/* without the line end */
	uint32 consumed;	/* with it */
	uint32 inner_lines; /* quoted or escaped line ends; CRLF is one */
	bool has_escapes;	/* or a doubled quote in a quoted field */
	bool is_ascii;		/* every byte is from 1 to 127 */
} CsvRecord;

/*
 * Scans the record that starts at data.  at_end says that nothing follows the
 * given bytes, of which there must be at least one.  csv_scan() is fast, and
 * gives exactly what csv_scan_scalar() gives.
 */
extern CsvScanResult csv_scan(const CsvDialect *dialect, const char *data, uint32 size, bool at_end,
							  CsvRecord *record);
extern CsvScanResult csv_scan_scalar(const CsvDialect *dialect, const char *data, uint32 size,
									 bool at_end, CsvRecord *record);

/*
 * For a plain dialect: finds up to so many records with the run's field_count.  It stops at
 * one with a doubled or stray quote, a quoted line end, or another line end than the first's.
 */
extern void csv_scan_run(const CsvDialect *dialect, const char *data, uint32 size, int most,
						 RecordRun *run);

typedef struct CsvField
{
	const char *text; /* between the quotes, with doubled ones and escapes intact */
	int length;
	bool quoted;
} CsvField;

/* Most files have none of the rest, and are split with fewer tests. */
static inline bool
csv_is_plain(const CsvDialect *dialect)
{
	return !dialect->spaced && !dialect->trims && dialect->escape == '\0' &&
		   dialect->tail_length == 0;
}

static inline bool
csv_is_space(char c)
{
	return c == ' ' || c == '\t';
}

/* Does the text, of at least one byte, start with the delimiter? */
static inline bool
csv_at_delimiter(const CsvDialect *dialect, const char *text, uint32 size)
{
	return text[0] == dialect->delimiter &&
		   (dialect->tail_length == 0 ||
			(size > dialect->tail_length &&
			 memcmp(text + 1, dialect->tail, dialect->tail_length) == 0));
}

static inline CsvField
csv_field(const CsvDialect *dialect, const char *data, const CsvRecord *record, int index)
{
	uint32 start = index == 0 ? 0 : record->field_ends[index - 1] + 1 + dialect->tail_length;
	uint32 end = record->field_ends[index];
	bool quoted;

	if (dialect->trims)
	{
		while (start < end && csv_is_space(data[start]))
			start++;
		while (start < end && csv_is_space(data[end - 1]))
			end--;
	}
	else if (dialect->spaced && index > 0 && start < end && data[start] == ' ')
		start++;
	quoted = start < end && data[start] == dialect->quote && dialect->quote != '\0';
	return (CsvField){data + start + quoted, (int) (end - start) - 2 * quoted, quoted};
}

#endif
