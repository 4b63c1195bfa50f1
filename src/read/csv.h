/*
 * csv.h
 *	  The format of csv_reader.
 */
#ifndef BATCH_CSV_H
#define BATCH_CSV_H

#include "utils/jsonb.h"

#include "read/format.h"

extern const char *const csv_options[];

extern Format *csv_create(Jsonb *options);

#endif
