/*
 * layouts.h
 *	  The formats that can be written, each with its own options.
 */
#ifndef BATCH_LAYOUTS_H
#define BATCH_LAYOUTS_H

#include "write/layout.h"

extern RowLayout *csv_layout_create(Jsonb *given, const char *name);
extern RowLayout *copy_layout_create(Jsonb *options, const char *name);
extern RowLayout *fixed_layout_create(Jsonb *options, const char *name);
extern RowLayout *json_layout_create(Jsonb *options, const char *name);
extern RowLayout *xml_layout_create(Jsonb *options, const char *name);

extern const char *const csv_layout_options[];
extern const char *const copy_layout_options[];
extern const char *const fixed_layout_options[];
extern const char *const json_layout_options[];
extern const char *const xml_layout_options[];

/* COPY's own options, as COPY checks and completes them */
extern struct CopyFormatOptions *copy_layout_parse(Jsonb *given, const char *format,
												   const char *delimiter, bool header);

#endif
