/*
 * row_image.h
 *	  Rows as bytes that outlive a dump or an upgrade.
 */
#ifndef BATCH_ROW_IMAGE_H
#define BATCH_ROW_IMAGE_H

#include "access/tupdesc.h"
#include "lib/stringinfo.h"

typedef struct RowCodec RowCodec;

/* Both directions leave garbage in the current memory context. */
extern RowCodec *row_image_codec(TupleDesc desc);
extern void row_image_append(RowCodec *codec, StringInfo images, const Datum *values, bool *nulls);
extern void row_image_read(const RowCodec *codec, StringInfo images, Datum *values, bool *nulls);

#endif
