/*
 * source_program.c
 *	  Runs a program, with no shell, and reads its standard output.
 *
 * Its output has ended only once it has exited with zero.
 *
 * Neither the program nor its children may outlive us, even if we are killed.  So
 * they run in the process group of a guard, which waits on a pipe that only we
 * hold, and kills the group when that closes.  It is told the program's number as
 * well, because some, such as timeout, start a group of their own.
 */
#include "postgres.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "catalog/pg_authid.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/acl.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"

#include "ipc/slots.h"
#include "read/source_stream.h"
#include "value/encoding.h"

/* How much of the end of its standard error is reported */
#define MAX_COMPLAINT 2000

/* Lets the program go on while a chunk is written.  Linux allows no more by default. */
#define PIPE_SIZE (1024 * 1024)

/* Its standard error and its exit wake nobody, and are looked for at least this often. */
#define MAX_PAUSE_MS 100

/* NOLINTNEXTLINE(readability-redundant-declaration): only some C libraries declare it */
extern char **environ;

/* The ends that are not open are -1. */
typedef struct Pipe
{
	int ends[2];
} Pipe;

enum
{
	READ_END,
	WRITE_END,
};

typedef struct Program
{
	Stream base;
	const char *command; /* the first argument */
	pid_t guard;		 /* these two are 0 unless they are to be waited for */
	pid_t child;
	Pipe lifeline;
	Pipe output;
	Pipe errors;
	long pause_ms;
	int complaint_length;
	char complaint[MAX_COMPLAINT + BLCKSZ];
} Program;

static void
open_pipe(Pipe *opened)
{
	if (pipe(opened->ends) != 0)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES), errmsg("could not create pipe: %m"));
	for (int i = 0; i < 2; i++)
	{
		(void) fcntl(opened->ends[i], F_SETFD, FD_CLOEXEC);
		ReserveExternalFD();
	}
}

static void
close_end(Pipe *opened, int end)
{
	if (opened->ends[end] < 0)
		return;
	close(opened->ends[end]);
	ReleaseExternalFD();
	opened->ends[end] = -1;
}

static void
reap(pid_t *process)
{
	while (*process != 0 && waitpid(*process, NULL, 0) < 0 && errno == EINTR)
		continue;
	*process = 0;
}

/* Until it is reaped, a process keeps its number from being used again. */
static void
end_program(void *argument)
{
	Program *program = argument;

	if (program->guard != 0)
		(void) kill(-program->guard, SIGKILL);
	if (program->child != 0)
	{
		(void) kill(program->child, SIGKILL);
		(void) kill(-program->child, SIGKILL);
	}
	reap(&program->guard);
	reap(&program->child);
	for (int end = 0; end < 2; end++)
	{
		close_end(&program->lifeline, end);
		close_end(&program->output, end);
		close_end(&program->errors, end);
	}
}

/* Of its standard streams, -1 is the null device.  Group 0 is a new one. */
static pid_t
spawn(char *const *arguments, pid_t group, const int streams[3])
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t signals;
	pid_t process;
	int error;

	error = posix_spawn_file_actions_init(&actions);
	for (int i = 0; i < 3 && error == 0; i++)
		error = streams[i] >= 0 ? posix_spawn_file_actions_adddup2(&actions, streams[i], i) :
								  posix_spawn_file_actions_addopen(&actions, i, DEVNULL, O_RDWR, 0);

	/* It must not inherit the signals that the server ignores, such as SIGPIPE. */
	posix_spawnattr_init(&attributes);
	sigfillset(&signals);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	posix_spawnattr_setpgroup(&attributes, group);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK |
											  POSIX_SPAWN_SETPGROUP);
	if (error == 0)
		error = posix_spawnp(&process, arguments[0], &actions, &attributes, arguments, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);

	errno = error;
	if (error != 0)
		ereport(ERROR,
				errcode_for_file_access(),
				errmsg("could not execute program \"%s\": %m", arguments[0]),
				errhint("The server runs it, on its machine and with no shell.  Give each argument "
						"as an element of its own."));
	return process;
}

/* Keeps the end of what has come on its standard error. */
static void
collect_complaint(Program *program)
{
	for (int total = 0; total < PIPE_SIZE;)
	{
		int count = (int) read(program->errors.ends[READ_END],
							   program->complaint + program->complaint_length, BLCKSZ);
		int excess = program->complaint_length + count - MAX_COMPLAINT;

		if (count <= 0)
			break;
		total += count;
		program->pause_ms = 0;
		program->complaint_length += count - Max(excess, 0);
		if (excess > 0)
			memmove(program->complaint, program->complaint + excess, MAX_COMPLAINT);
	}
}

/* Waits a while, or until the descriptor, if there is one, is readable. */
static void
await(Program *program, int descriptor)
{
	/* A stop waits for the current chunk, which a silent program would never end. */
	if (my_slot != NULL && my_slot->stop_requested)
		ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED), errmsg("execution is being stopped"));
	InvalidateCatalogSnapshotConditionally();

	program->pause_ms = Min(program->pause_ms * 2 + 1, MAX_PAUSE_MS);
	collect_complaint(program);
	(void) WaitLatchOrSocket(MyLatch,
							 WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH |
								 (descriptor >= 0 ? WL_SOCKET_READABLE : 0),
							 descriptor, program->pause_ms, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

static int
errdetail_complaint(const Program *program)
{
	if (program->complaint_length == 0)
		return 0;
	return errdetail_internal("%s",
							  pchomp(encoding_to_storable(program->complaint,
														  program->complaint_length, PG_UTF8)));
}

static void
require_success(Program *program)
{
	int status;
	pid_t ended;

	program->pause_ms = 0;
	while ((ended = waitpid(program->child, &status, WNOHANG)) == 0)
		await(program, -1);
	program->child = 0;
	if (ended < 0)
		ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR), errmsg("could not wait for program \"%s\": %m", program->command));
	collect_complaint(program);
	end_program(program);

	if (status != 0)
		ereport(ERROR,
				errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
				errmsg("program \"%s\" failed: %s", program->command, wait_result_to_str(status)),
				errdetail_complaint(program));
	if (program->complaint_length > 0)
		ereport(NOTICE,
				errmsg("program \"%s\" succeeded, but wrote to its standard error", program->command),
				errdetail_complaint(program));
}

static int
pull_output(Stream *stream, char *buffer, int size)
{
	Program *program = (Program *) stream;
	int output = program->output.ends[READ_END];
	int done = 0;

	while (done < size)
	{
		ssize_t count = read(output, buffer + done, size - done);

		if (count > 0)
			done += (int) count;
		else if (count == 0)
		{
			require_success(program);
			break;
		}
		else if (errno == EAGAIN || errno == EINTR)
			await(program, output);
		else
			ereport(ERROR, errcode_for_file_access(), errmsg("could not read from program \"%s\": %m", program->command));
	}
	return done;
}

static void
require_right(const char *command)
{
	if (!has_privs_of_role(GetUserId(), ROLE_PG_EXECUTE_SERVER_PROGRAM))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to run program \"%s\"", command),
				errdetail("Role \"%s\" does not have the privileges of pg_execute_server_program.",
						  GetUserNameFromId(GetUserId(), false)));
}

static void
start_program(Program *program, char *const *arguments)
{
	static char *const guard[] =
		{"/bin/sh", "-c",
		 "read -r child; read -r nothing; kill -s KILL -- ${child:+$child -$child} 0", NULL};

	open_pipe(&program->lifeline);
	open_pipe(&program->output);
	open_pipe(&program->errors);
	(void) pg_set_noblock(program->output.ends[READ_END]);
	(void) pg_set_noblock(program->errors.ends[READ_END]);
#ifdef F_SETPIPE_SZ
	(void) fcntl(program->output.ends[READ_END], F_SETPIPE_SZ, PIPE_SIZE);
#endif

	program->guard = spawn(guard, 0, (int[]){program->lifeline.ends[READ_END], -1, -1});
	program->child =
		spawn(arguments, program->guard,
			  (int[]){-1, program->output.ends[WRITE_END], program->errors.ends[WRITE_END]});
	(void) dprintf(program->lifeline.ends[WRITE_END], "%d\n", (int) program->child);
	close_end(&program->lifeline, READ_END);
	close_end(&program->output, WRITE_END);
	close_end(&program->errors, WRITE_END);
}

Source *
source_open_program(List *arguments, const char *name)
{
	Program *program = palloc0(sizeof(Program));
	char **vector = palloc0(sizeof(char *) * (list_length(arguments) + 1));
	ListCell *cell;

	foreach(cell, arguments)
		vector[foreach_current_index(cell)] = lfirst(cell);
	require_right(vector[0]);

	stream_init(&program->base, name, pull_output, NULL);
	program->command = vector[0];
	program->lifeline = program->output = program->errors = (Pipe){{-1, -1}};
	source_close_with_context(&program->base.base, end_program);
	start_program(program, vector);
	return &program->base.base;
}
