/*
 * file_writer.h
 *	  The writer of files, in any layout.
 */
#ifndef BATCH_FILE_WRITER_H
#define BATCH_FILE_WRITER_H

#include "write/layout.h"
#include "write/writer.h"

extern const char *const file_writer_options[];
extern Writer *file_writer_create(Jsonb *options, LayoutCreate create_layout,
								  const Bindings *bindings);

/* Is this a state that a file writer gave? */
extern bool file_writer_wrote(Jsonb *state);

#endif
