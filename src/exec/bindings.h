/*
 * bindings.h
 *	  The values that a job's SQL sees as params.x, and its paths as {x}.
 */
#ifndef BATCH_BINDINGS_H
#define BATCH_BINDINGS_H

#include "nodes/params.h"
#include "parser/parse_node.h"
#include "utils/jsonb.h"

#include "exec/columns.h"

typedef struct Bindings
{
	List *columns;
	ParamListInfo values; /* NULL while a definition is being checked */
} Bindings;

extern Bindings *bindings_declare(const char *parameters);
extern void bindings_assign(Bindings *bindings, Jsonb *given, Jsonb **canonical, Jsonb **defaults);
extern int bindings_require(const Bindings *bindings, const char *name, ParseState *pstate,
							int location);
extern Node *bindings_resolve(const Bindings *bindings, ParseState *pstate, ColumnRef *reference);
extern void bindings_check_names(const Bindings *bindings, Node *raw, const char *source);

#endif
