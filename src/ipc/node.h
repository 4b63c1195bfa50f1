/*
 * node.h
 *	  A connection to another server that has batch.
 */
#ifndef BATCH_NODE_H
#define BATCH_NODE_H

#include "libpq-fe.h"

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

/* What a foreign server and the current user's mapping say */
typedef struct NodeAddress
{
	const char *name;
	const char **keywords;
	const char **values;
	bool needs_password;
} NodeAddress;

typedef struct NodeLink
{
	const NodeAddress *address;
	PGconn *connection;	  /* NULL once it is closed */
	TimestampTz deadline; /* for the answer to the call that is under way; or 0 */
	PGresult *result;
	MemoryContextCallback cleanup;
} NodeLink;

/* Needs a transaction. */
extern NodeAddress *node_address(const char *name);

/* These need none, and raise no error: they return one, having closed the link. */
extern NodeLink *node_link_create(const NodeAddress *address);
extern ErrorData *node_connect(NodeLink *link);
extern ErrorData *node_send(NodeLink *link, const char *query, const char *const *values,
							int count);
extern ErrorData *node_receive(NodeLink *link, char **answer);
extern void node_await_any(List *links);
extern void node_close(NodeLink *link);

#endif
