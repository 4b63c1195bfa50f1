/*
 * conditions.h
 *	  Sets of errors, as skip_on and retry_on name them.
 */
#ifndef BATCH_CONDITIONS_H
#define BATCH_CONDITIONS_H

#include "nodes/pg_list.h"

/* Lists of SQLSTATEs, as integers; one that ends in 000 stands for its class */
typedef struct Conditions
{
	List *included;
	List *excluded;
} Conditions;

extern Conditions conditions_parse(List *names, const char *option, Conditions defaults);
extern bool conditions_include(const Conditions *conditions, int sqlerrcode);
extern bool conditions_exclude(const Conditions *conditions, int sqlerrcode);

#endif
