/*
 * row_image.h
 *	  Rows as bytes that outlive a dump or an upgrade.
 */
#ifndef BATCH_ROW_IMAGE_H
#define BATCH_ROW_IMAGE_H

#include "access/tupdesc.h"
#include "lib/stringinfo.h"

typedef struct RowCodec RowCodec;

/* Both directions leave garbage in the current memory context.  Images must be MAXALIGNed. */
extern RowCodec *row_image_codec(TupleDesc desc);
extern void row_image_append(RowCodec *codec, StringInfo images, const Datum *values,
							 const bool *nulls);
extern void row_image_read(const RowCodec *codec, StringInfo images, Datum *values, bool *nulls);

/* For many rows in the same images */
extern Size row_image_prepare(RowCodec *codec, const Datum *values, const bool *nulls);
extern void row_image_put(const RowCodec *codec, StringInfo images);
extern void row_image_open(const RowCodec *codec, StringInfo images);
extern bool row_image_reads_in_place(const RowCodec *codec);

#endif
