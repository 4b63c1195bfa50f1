/*
 * copy_binary.h
 *	  COPY's binary format, and what it shares with the other two.
 */
#ifndef BATCH_COPY_BINARY_H
#define BATCH_COPY_BINARY_H

#include "read/format.h"

extern Format *copy_binary_create(void);
extern bool copy_binary_has_signature(Input *input);
extern Layout *copy_layout(const WantedColumns *wanted, int field_count);

#endif
