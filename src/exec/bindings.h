/*
 * bindings.h
 *	  The values that a job's SQL sees as params.x, partition.x and event.x, and its paths as {x}.
 */
#ifndef BATCH_BINDINGS_H
#define BATCH_BINDINGS_H

#include "nodes/params.h"
#include "parser/parse_node.h"
#include "utils/jsonb.h"

#include "exec/columns.h"

#define BINDINGS_PARAMETERS "params"
#define BINDINGS_PARTITION "partition"
#define BINDINGS_EVENT "event"

typedef struct Bindings
{
	List *columns;
	List *scopes;		   /* for each column, the name before its dot */
	ParamListInfo values;  /* NULL while a definition is being checked */
	bool may_have_context; /* in which a path's other names are looked up */
} Bindings;

extern Bindings *bindings_declare(const char *parameters);
extern void bindings_assign(Bindings *bindings, Jsonb *given, Jsonb **canonical, Jsonb **defaults);
extern Bindings *bindings_extend(const Bindings *base, const char *scope, List *columns);
extern void bindings_assign_scope(Bindings *bindings, const char *scope, Jsonb *values);
extern int bindings_find(const Bindings *bindings, const char *scope, const char *name);
extern int bindings_require(const Bindings *bindings, const char *name, ParseState *pstate,
							int location);
extern Node *bindings_resolve(const Bindings *bindings, ParseState *pstate, ColumnRef *reference);
extern void bindings_check_names(const Bindings *bindings, Node *raw, const char *source);

#endif
