/*
 * node.c
 *	  Calls a function on a node through libpq, and never waits without a limit.
 *
 * The address and the rules for passwords are postgres_fdw's.  Its connections will not
 * do, as they belong to a transaction; nor dblink's, which cannot be interrupted while
 * they connect, or waited for together.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "compat.h"
#include "ipc/guc.h"
#include "ipc/node.h"

static bool
is_libpq_option(const char *name)
{
	static PQconninfoOption *options = NULL;
	PQconninfoOption *option;

	if (options == NULL && (options = PQconndefaults()) == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	for (option = options; option->keyword != NULL && strcmp(option->keyword, name) != 0; option++)
		continue;
	return option->keyword != NULL;
}

static void
require_usable(const ForeignServer *server)
{
	if (strcmp(GetForeignDataWrapper(server->fdwid)->fdwname, "postgres_fdw") != 0)
		ereport(ERROR,
				errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot use server \"%s\" as a node", server->servername),
				errdetail("Its foreign-data wrapper is not postgres_fdw."));
	if (!DatumGetBool(DirectFunctionCall2(has_server_privilege_id,
										  ObjectIdGetDatum(server->serverid),
										  CStringGetTextDatum("USAGE"))))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for foreign server %s", server->servername));
}

/* Without a password of its own, a role would connect with the server's credentials. */
NodeAddress *
node_address(const char *name)
{
	ForeignServer *server = GetForeignServerByName(name, false);
	NodeAddress *address = palloc(sizeof(NodeAddress));
	bool has_password = false;
	List *options;
	ListCell *cell;
	int count = 0;

	require_usable(server);
	options = list_concat_copy(server->options,
							   GetUserMapping(GetUserId(), server->serverid)->options);
	options = lappend(options,
					  makeDefElem("fallback_application_name", (Node *) makeString("batch"), -1));
	options = lappend(options,
					  makeDefElem("client_encoding",
								  (Node *) makeString(pstrdup(GetDatabaseEncodingName())), -1));
	*address = (NodeAddress){server->servername,
							 palloc0(sizeof(char *) * (list_length(options) + 1)),
							 palloc0(sizeof(char *) * (list_length(options) + 1)), !superuser()};
	foreach(cell, options)
	{
		DefElem *option = lfirst(cell);

		if (strcmp(option->defname, "password_required") == 0)
			address->needs_password &= defGetBoolean(option);
		if (!is_libpq_option(option->defname))
			continue;
		address->keywords[count] = option->defname;
		address->values[count++] = defGetString(option);
		has_password |= strcmp(option->defname, "password") == 0 && defGetString(option)[0] != '\0';
	}
	if (address->needs_password && !has_password)
		ereport(ERROR,
				errcode(ERRCODE_S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED),
				errmsg("password is required for node \"%s\"", name),
				errdetail("Non-superusers must provide a password in the user mapping."));
	return address;
}

void
node_close(NodeLink *link)
{
	if (link->connection != NULL)
		ReleaseExternalFD();
	PQclear(link->result);
	PQfinish(link->connection);
	link->result = NULL;
	link->connection = NULL;
	link->deadline = 0;
}

static void
close_at_reset(void *link)
{
	node_close(link);
}

/* It is closed with the current memory context. */
NodeLink *
node_link_create(const NodeAddress *address)
{
	NodeLink *link = palloc(sizeof(NodeLink));

	*link = (NodeLink){address, .cleanup = {close_at_reset, link}};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &link->cleanup);
	return link;
}

static ErrorData *
fail(NodeLink *link, ErrorData error)
{
	error.elevel = ERROR;
	node_close(link);
	return memcpy(palloc(sizeof(error)), &error, sizeof(error));
}

static ErrorData *
fail_connection(NodeLink *link, int sqlerrcode, const char *what)
{
	return fail(link, (ErrorData){.sqlerrcode = sqlerrcode,
								  .message = psprintf("%s node \"%s\"", what, link->address->name),
								  .detail = pchomp(PQerrorMessage(link->connection))});
}

static ErrorData *
fail_by_timeout(NodeLink *link)
{
	return fail(link,
				(ErrorData){.sqlerrcode = ERRCODE_CONNECTION_FAILURE,
							.message = psprintf(
								"node \"%s\" has not answered within batch.node_timeout (%d ms)",
								link->address->name, guc_node_timeout)});
}

static void
start_clock(NodeLink *link)
{
	link->deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), guc_node_timeout);
}

/* Returns the events that have occurred, or 0 at the deadline. */
static int
await_socket(NodeLink *link, int events)
{
	for (;;)
	{
		long left = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), link->deadline);
		int occurred = WaitLatchOrSocket(MyLatch,
										 WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH | events,
										 PQsocket(link->connection), left, PG_WAIT_EXTENSION);

		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		if ((occurred & events) != 0 || left == 0)
			return occurred & events;
	}
}

static void
ignore_notice(void *argument, const PGresult *notice)
{
}

ErrorData *
node_connect(NodeLink *link)
{
	PostgresPollingStatusType status = PGRES_POLLING_WRITING;

	start_clock(link);
	link->connection = PQconnectStartParams(link->address->keywords, link->address->values, false);
	if (link->connection != NULL)
		ReserveExternalFD();
	while (status != PGRES_POLLING_OK)
	{
		if (status == PGRES_POLLING_FAILED || PQstatus(link->connection) == CONNECTION_BAD)
			return fail_connection(link, ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION,
								   "could not connect to");
		if (await_socket(link, status == PGRES_POLLING_READING ? WL_SOCKET_READABLE :
																 WL_SOCKET_WRITEABLE) == 0)
			return fail_by_timeout(link);
		status = PQconnectPoll(link->connection);
	}
	if (link->address->needs_password && !PQconnectionUsedPassword(link->connection))
		return fail(
			link,
			(ErrorData){
				.sqlerrcode = ERRCODE_S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED,
				.message = psprintf("password is required for node \"%s\"", link->address->name),
				.detail =
					"Non-superuser cannot connect if the server does not request a password."});
	PQsetNoticeReceiver(link->connection, ignore_notice, NULL);
	(void) PQsetnonblocking(link->connection, true);
	link->deadline = 0;
	return NULL;
}

/* The query must give one value. */
ErrorData *
node_send(NodeLink *link, const char *query, const char *const *values, int count)
{
	int unsent = PQsendQueryParams(link->connection, query, count, NULL, values, NULL, NULL, 0) ?
					 1 :
					 -1;

	start_clock(link);
	while (unsent > 0 && (unsent = PQflush(link->connection)) > 0)
	{
		int occurred = await_socket(link, WL_SOCKET_READABLE | WL_SOCKET_WRITEABLE);

		if (occurred == 0)
			return fail_by_timeout(link);
		if ((occurred & WL_SOCKET_READABLE) && !PQconsumeInput(link->connection))
			unsent = -1;
	}
	return unsent < 0 ?
			   fail_connection(link, ERRCODE_CONNECTION_FAILURE, "lost the connection to") :
			   NULL;
}

static char *
error_field(const NodeLink *link, int field)
{
	char *text = PQresultErrorField(link->result, field);

	return text != NULL ? pstrdup(text) : NULL;
}

/* A node's FATAL error must not pass for our own. */
static ErrorData *
fail_by_result(NodeLink *link)
{
	char *code = error_field(link, PG_DIAG_SQLSTATE);

	if (code == NULL || strlen(code) != 5 || strncmp(code, "57P", 3) == 0)
		return fail_connection(link, ERRCODE_CONNECTION_FAILURE, "lost the connection to");
	return fail(link, (ErrorData){.sqlerrcode = MAKE_SQLSTATE(code[0], code[1], code[2], code[3],
															  code[4]),
								  .message = psprintf("node \"%s\": %s", link->address->name,
													  error_field(link, PG_DIAG_MESSAGE_PRIMARY)),
								  .detail = error_field(link, PG_DIAG_MESSAGE_DETAIL),
								  .hint = error_field(link, PG_DIAG_MESSAGE_HINT)});
}

/* Does not wait.  Sets the answer to NULL if the call has not committed yet. */
ErrorData *
node_receive(NodeLink *link, char **answer)
{
	*answer = NULL;
	if (!PQconsumeInput(link->connection))
		return fail_connection(link, ERRCODE_CONNECTION_FAILURE, "lost the connection to");
	while (!PQisBusy(link->connection))
	{
		PGresult *result = PQgetResult(link->connection);

		if (result == NULL)
		{
			*answer = pstrdup(PQntuples(link->result) == 1 ? PQgetvalue(link->result, 0, 0) : "");
			PQclear(link->result);
			link->result = NULL;
			link->deadline = 0;
			return NULL;
		}
		PQclear(link->result);
		link->result = result;
		if (PQresultStatus(result) != PGRES_TUPLES_OK)
			return fail_by_result(link);
	}

	/* It may be we who are late, with more of a long answer still to be read. */
	if (GetCurrentTimestamp() >= link->deadline && await_socket(link, WL_SOCKET_READABLE) == 0)
		return fail_by_timeout(link);
	return NULL;
}

/* Returns when node_receive() may have news for one of the links whose call is under way. */
void
node_await_any(List *links)
{
	WaitEventSet *set = CreateWaitEventSet(NULL, list_length(links) + 2);
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), guc_node_timeout);
	WaitEvent event;
	ListCell *cell;

	AddWaitEventToSet(set, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
	AddWaitEventToSet(set, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL, NULL);
	foreach(cell, links)
	{
		NodeLink *link = lfirst(cell);

		AddWaitEventToSet(set, WL_SOCKET_READABLE, PQsocket(link->connection), NULL, NULL);
		deadline = Min(deadline, link->deadline);
	}
	(void) WaitEventSetWait(set, TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline),
							&event, 1, PG_WAIT_EXTENSION);
	FreeWaitEventSet(set);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}
