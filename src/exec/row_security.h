/*
 * row_security.h
 *	  Whether the SQL that we add to a user's changes the rows that it applies to.
 */
#ifndef BATCH_ROW_SECURITY_H
#define BATCH_ROW_SECURITY_H

#include "exec/statement.h"

extern bool row_security_hides_more(Statement *ours, Statement *theirs);

#endif
