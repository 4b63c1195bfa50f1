/*
 * inference.h
 *	  Finds a file's date orders and decimal marks from its first values.
 *
 * The result is an object such as {"day": {"date_order": "DMY"}}, with a key for
 * each column that gave enough evidence; or NULL if none did.
 */
#ifndef BATCH_INFERENCE_H
#define BATCH_INFERENCE_H

#include "read/format.h"

extern Jsonb *inference_run(Format *format, Input *input, const Layout *layout,
							const ValueOptions *options);
extern Jsonb *inference_continue(Jsonb *stored, Jsonb *fresh);
extern void inference_report(Jsonb *inferred, const ValueOptions *options, const char *path);
extern void inference_apply(Jsonb *inferred, const char *column, Spelling *spelling);

#endif
