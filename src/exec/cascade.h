/*
 * cascade.h
 *	  Where the actions of foreign keys lead.
 */
#ifndef BATCH_CASCADE_H
#define BATCH_CASCADE_H

#include "exec/table_use.h"

extern char *cascade_to(const TableUse *change, Oid table, int effects);

#endif
