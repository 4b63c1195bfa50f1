/*
 * file_reader.h
 *	  The reader of files, in any format.
 */
#ifndef BATCH_FILE_READER_H
#define BATCH_FILE_READER_H

#include "read/format.h"
#include "read/reader.h"

extern const char *const file_reader_options[];

extern Reader *file_reader_create(Jsonb *options, Format *format, const Bindings *bindings);
extern List *file_reader_own_columns(const char *path, Format *format);

#endif
