/*
 * decoder.h
 *	  Turns a record's fields into an item.
 */
#ifndef BATCH_DECODER_H
#define BATCH_DECODER_H

#include "mb/pg_wchar.h"

#include "exec/chunk.h"
#include "read/format.h"

typedef struct Decoder Decoder;

extern Decoder *decoder_create(const Layout *layout, const ValueOptions *options);
extern bool decoder_adopt(Decoder *decoder, const Layout *layout);
extern TupleDesc decoder_desc(const Decoder *decoder);

extern ErrorData *decoder_check_encoding(const Input *input, const char *text, int length);
extern bool decoder_run(Decoder *decoder, const Input *input, const Record *record,
						const Field *fields, Items *items, bool may_raise);
extern bool decoder_find_run(Format *format, const Input *input, int64 size, int most,
							 RecordRun *run);
extern void decoder_convert_run(const Decoder *decoder, const char *text, const RecordRun *run,
								Items *items, bool *declined);
extern Fault *decoder_fault(const Decoder *decoder, const Input *input, const Record *record,
							const Field *fields, ErrorData *error);
extern bool decoder_accepts(Decoder *decoder, const Input *input, const Field *fields);

/* Gives the fields of the record just framed, or why it has none.  A format gets only valid text. */
static inline ErrorData *
decoder_split(Format *format, const Input *input, const Record *record, Field *fields)
{
	ErrorData *error = record->is_ascii ?
						   NULL :
						   decoder_check_encoding(input, input->data + record->offset,
												  (int) record->length);

	return likely(error == NULL) ? format->split(format, input, record, fields) : error;
}

/* Is the record in another encoding than the server's? */
static inline bool
decoder_is_foreign(const Input *input, const Record *record)
{
	return !record->is_ascii && input->encoding != GetDatabaseEncoding() &&
		   GetDatabaseEncoding() != PG_SQL_ASCII;
}

#endif
