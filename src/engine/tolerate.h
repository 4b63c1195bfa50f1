/*
 * tolerate.h
 *	  Checks a definition whose tables and functions may not exist yet.
 */
#ifndef BATCH_TOLERATE_H
#define BATCH_TOLERATE_H

#include "exec/statement.h"

extern void tolerate_statement(Statement *statement, bool columns_too);
extern bool tolerate_missing(void (*check)(void *), void *argument, bool columns_too);

#endif
