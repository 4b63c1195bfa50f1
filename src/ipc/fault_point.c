/*
 * fault_point.c
 *	  Asks a test what is to happen next.  Only a build with FAULT_POINTS=1 has this.
 *
 * The process sends its id and the point's name to the socket that BATCH_FAULT_SOCKET
 * names, and stands still until it is told "go", "errno NUMBER" or "error SQLSTATE".
 */
#include "postgres.h"

#include "compat.h"
#include "ipc/fault_point.h"

#ifdef BATCH_FAULT_POINTS

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "miscadmin.h"

/* Leaves the answer empty if nobody listens. */
static void
ask(const char *path, const char *name, char *answer, size_t size)
{
	struct sockaddr_un address = {AF_UNIX};
	int descriptor = socket(AF_UNIX, SOCK_STREAM, 0);

	if (descriptor < 0)
		return;
	strlcpy(address.sun_path, path, sizeof(address.sun_path));
	if (connect(descriptor, (struct sockaddr *) &address, sizeof(address)) == 0 &&
		dprintf(descriptor, "%d %s\n", MyProcPid, name) > 0)
	{
		while (read(descriptor, answer, size - 1) < 0 && errno == EINTR)
			;
	}
	close(descriptor);
}

bool
fault_point(const char *name)
{
	const char *path = getenv("BATCH_FAULT_SOCKET");
	char answer[32] = "";
	const char *code = answer + strlen("error ");

	if (path != NULL && AmBackgroundWorkerProcess())
		ask(path, name, answer, sizeof(answer));
	if (strncmp(answer, "error ", strlen("error ")) == 0)
		ereport(ERROR,
				errcode(MAKE_SQLSTATE(code[0], code[1], code[2], code[3], code[4])),
				errmsg("error injected at fault point \"%s\"", name));
	errno = (int) strtol(code, NULL, 10);
	return errno != 0;
}

#endif
