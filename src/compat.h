/*
 * compat.h
 *	  Every difference between PostgreSQL 15 and 18.
 *
 * The code is written against 18's interfaces; older versions get shims.
 */
#ifndef BATCH_COMPAT_H
#define BATCH_COMPAT_H

#if PG_VERSION_NUM < 150000
#error "batch requires PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#endif
