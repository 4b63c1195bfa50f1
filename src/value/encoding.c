/*
 * encoding.c
 *	  Makes a file's bytes fit to be shown or stored, whatever they are.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"

#include "value/encoding.h"

/* Appends as much as can be converted, and returns how many bytes that was. */
static int
append_converted(StringInfo text, const char *bytes, int length, int encoding)
{
	int target = GetDatabaseEncoding();
	Oid conversion = encoding == target ? InvalidOid : FindDefaultConversionProc(encoding, target);
	int done = 0;

	if (OidIsValid(conversion))
	{
		enlargeStringInfo(text, length * MAX_CONVERSION_GROWTH);
		done = pg_do_encoding_conversion_buf(conversion, encoding, target,
											 (unsigned char *) unconstify(char *, bytes), length,
											 (unsigned char *) text->data + text->len,
											 text->maxlen - text->len, true);
		text->len += (int) strlen(text->data + text->len);
		return done;
	}
	if (encoding == target || target == PG_SQL_ASCII || encoding == PG_SQL_ASCII)
		done = pg_encoding_verifymbstr(encoding == PG_SQL_ASCII ? target : encoding, bytes, length);
	appendBinaryStringInfo(text, bytes, done);
	return done;
}

/* Returns the text in the server's encoding, with \xNN for each byte that has no place in it. */
char *
encoding_to_storable(const char *bytes, int length, int encoding)
{
	StringInfoData text;
	int done = 0;

	initStringInfo(&text);
	while ((done += append_converted(&text, bytes + done, length - done, encoding)) < length)
	{
		unsigned char byte = bytes[done++];

		if (byte == '\0' || IS_HIGHBIT_SET(byte))
			appendStringInfo(&text, "\\x%02x", byte);
		else
			appendStringInfoChar(&text, (char) byte);
	}
	return text.data;
}
