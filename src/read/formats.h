/*
 * formats.h
 *	  The file formats beside CSV, and the options that each has for itself.
 */
#ifndef BATCH_FORMATS_H
#define BATCH_FORMATS_H

#include "utils/jsonb.h"

#include "read/format.h"

extern const char *const copy_format_options[];
extern const char *const fixed_format_options[];
extern const char *const line_format_options[];
extern const char *const json_format_options[];
extern const char *const xml_format_options[];

extern Format *copy_format_create(Jsonb *options);
extern Format *fixed_format_create(Jsonb *options);
extern Format *line_format_create(Jsonb *options);
extern Format *json_format_create(Jsonb *options);
extern Format *xml_format_create(Jsonb *options);

#endif
