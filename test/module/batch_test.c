/*
 * batch_test.c
 *	  A library of functions that the pgTAP tests declare for themselves.
 *
 * They are in test_scan.c and test_convert.c.
 */
#include "postgres.h"

#include "fmgr.h"

PG_MODULE_MAGIC;
