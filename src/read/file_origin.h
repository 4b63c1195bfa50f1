/*
 * file_origin.h
 *	  The options that say where a file reader's bytes come from.
 */
#ifndef BATCH_FILE_ORIGIN_H
#define BATCH_FILE_ORIGIN_H

#include "utils/jsonb.h"

#include "exec/bindings.h"
#include "read/input.h"

extern void file_origin_check(Jsonb *options, const Bindings *bindings);
extern char *file_origin_name(Jsonb *options);
extern char *file_origin_resolve(Jsonb *options, const Bindings *bindings, InputOrigin *origin);

#endif
