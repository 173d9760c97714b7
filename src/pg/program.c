/* Running a program, with no shell. */
#include "postgres.h"

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/ipc.h"

#include "pg/deadline.h"
#include "pg/program.h"
#include "pg/text.h"

#define STREAMS 3
#define MAX_OUTPUT (1024 * 1024)
#define MAX_COMPLAINT 1000
#define POLL_MS 20
#define EXIT_NOT_RUN 127

/* Its arrays are indexed by the program's own descriptors: input, output and errors. */
typedef struct Child
{
	pid_t pid; /* 0 unless it is to be reaped */
	int status;
	int ours[STREAMS];
	int theirs[STREAMS];
	StringInfoData text[STREAMS];
} Child;

/* Refuses a bad command. */
void
program_validate(const List *command)
{
	const char *program = command ? linitial(command) : "";

	if (*program == '\0' || (strchr(program, '/') != NULL && !is_absolute_path(program)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("invalid program \"%s\"", program),
		        errhint("Give an absolute path, or a name on the server's PATH, and then each "
		                "argument as an element of its own."));
}

/* Closes a descriptor, once. */
static void
close_end(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

/* In the new process: sheds the server's signal settings and files, and becomes the program. */
static void
become_program(const Child *child, char *const *argv)
{
	sigset_t none;

	setpgid(0, 0);
#ifdef __linux__
	prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
	for (int number = 1; number < NSIG; number++)
		(void) signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	for (int fd = 0; fd < STREAMS; fd++)
		dup2(child->theirs[fd], fd);
	for (int fd = STREAMS; fd < 2 * max_files_per_process; fd++)
		close(fd);
	execvp(argv[0], argv);
	dprintf(STDERR_FILENO, "%s: %s", argv[0], strerror(errno));
	_exit(EXIT_NOT_RUN);
}

/* Starts the program, in a process group of its own. */
static void
child_start(Child *child, const List *command)
{
	char **argv = palloc0(sizeof(char *) * (list_length(command) + 1));
	sigset_t all;
	sigset_t before;
	pid_t pid;

	for (int i = 0; i < list_length(command); i++)
		argv[i] = list_nth(command, i);
	for (int fd = 0; fd < STREAMS; fd++)
	{
		int ends[2];

		if (pipe(ends) != 0)
			ereport(ERROR, errcode_for_file_access(), errmsg("could not create pipe: %m"));
		child->ours[fd] = ends[fd == STDIN_FILENO];
		child->theirs[fd] = ends[fd != STDIN_FILENO];
		fcntl(child->ours[fd], F_SETFL, O_NONBLOCK);
	}
	/* The server's handlers must not run in the new process. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	pid = fork();
	if (pid == 0)
		become_program(child, argv);
	sigprocmask(SIG_SETMASK, &before, NULL);
	if (pid < 0)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
		        errmsg("could not start \"%s\": %m", argv[0]));
	child->pid = pid;
	setpgid(pid, pid);
	for (int fd = 0; fd < STREAMS; fd++)
		close_end(&child->theirs[fd]);
}

/* Kills a program that has not exited, and closes its pipes. */
static void
child_end(int code pg_attribute_unused(), Datum arg)
{
	Child *child = (Child *) DatumGetPointer(arg);

	if (child->pid > 0)
	{
		kill(-child->pid, SIGKILL);
		while (waitpid(child->pid, NULL, 0) < 0 && errno == EINTR)
			continue;
		child->pid = 0;
	}
	for (int fd = 0; fd < STREAMS; fd++)
	{
		close_end(&child->ours[fd]);
		close_end(&child->theirs[fd]);
	}
}

/* Writes what the pipe takes of the input. The program need not read it. */
static void
write_input(Child *child)
{
	StringInfo input = &child->text[STDIN_FILENO];
	ssize_t written =
		write(child->ours[STDIN_FILENO], input->data + input->cursor, input->len - input->cursor);

	input->cursor += (int) Max(written, 0);
	if (input->cursor == input->len || (written < 0 && errno != EAGAIN && errno != EINTR))
		close_end(&child->ours[STDIN_FILENO]);
}

/* Reads what a pipe holds, up to a little past the limit. Errors past it are dropped. */
static void
read_output(Child *child, int fd)
{
	char buffer[8192];
	ssize_t count = 1;

	for (int taken = 0; count > 0 && taken <= MAX_OUTPUT; taken += (int) count)
	{
		count = read(child->ours[fd], buffer, sizeof(buffer));
		if (count > 0 && child->text[fd].len <= MAX_OUTPUT)
			appendBinaryStringInfo(&child->text[fd], buffer, (int) count);
	}
	if (count == 0)
		close_end(&child->ours[fd]);
}

/* Talks to the program until it exits, says too much or runs out of time. */
static void
child_converse(Child *child, double seconds)
{
	double deadline = clock_seconds() + seconds;

	while (child->pid > 0 && child->text[STDOUT_FILENO].len <= MAX_OUTPUT &&
	       clock_seconds() < deadline)
	{
		struct pollfd pipes[STREAMS];

		CHECK_FOR_INTERRUPTS();
		for (int fd = 0; fd < STREAMS; fd++)
			pipes[fd] = (struct pollfd){child->ours[fd], fd == STDIN_FILENO ? POLLOUT : POLLIN, 0};
		poll(pipes, STREAMS, child->ours[STDOUT_FILENO] < 0 ? 1 : POLL_MS);
		if (waitpid(child->pid, &child->status, WNOHANG) > 0)
			child->pid = 0;
		if (child->ours[STDIN_FILENO] >= 0)
			write_input(child);
		for (int fd = STDOUT_FILENO; fd < STREAMS; fd++)
			if (child->ours[fd] >= 0)
				read_output(child, fd);
	}
}

/* What a program wrote, trimmed and in the database's encoding. Invalid bytes become "?". */
static char *
text_of(StringInfo bytes)
{
	char *start = bytes->data;
	char *end = start + bytes->len;

	while (start < end && isspace((unsigned char) *start))
		start++;
	while (end > start && isspace((unsigned char) end[-1]))
		end--;
	*end = '\0';
	for (char *c = start; (c += pg_encoding_verifymbstr(PG_UTF8, c, (int) (end - c))) < end;)
		*c = '?';
	return pg_any_to_server(start, (int) (end - start), PG_UTF8);
}

/* How the program failed, or NULL. */
static char *
failure_of(const Child *child, bool timed_out, double seconds)
{
	if (child->text[STDOUT_FILENO].len > MAX_OUTPUT)
		return psprintf("it wrote more than %d bytes", MAX_OUTPUT);
	if (timed_out)
		return psprintf("it was killed at its time limit of %g s", seconds);
	if (WIFSIGNALED(child->status))
		return psprintf("it was ended by signal %d", WTERMSIG(child->status));
	if (WEXITSTATUS(child->status) != 0)
		return psprintf("it exited with status %d", WEXITSTATUS(child->status));
	return NULL;
}

/* Runs a command. */
ProgramResult
program_run(const List *command, const char *input, double seconds)
{
	Child *child = palloc(sizeof(Child));
	ProgramResult result = {0};
	char *complaint;

	*child = (Child){.ours = {-1, -1, -1}, .theirs = {-1, -1, -1}};
	for (int fd = 0; fd < STREAMS; fd++)
		initStringInfo(&child->text[fd]);
	appendStringInfoString(&child->text[STDIN_FILENO],
	                       pg_server_to_any(input, (int) strlen(input), PG_UTF8));
	PG_ENSURE_ERROR_CLEANUP(child_end, PointerGetDatum(child));
	{
		child_start(child, command);
		child_converse(child, seconds);
	}
	PG_END_ENSURE_ERROR_CLEANUP(child_end, PointerGetDatum(child));
	result.timed_out = child->pid > 0 && child->text[STDOUT_FILENO].len <= MAX_OUTPUT;
	child_end(0, PointerGetDatum(child));

	result.failure = failure_of(child, result.timed_out, seconds);
	result.output = text_of(&child->text[STDOUT_FILENO]);
	if (result.failure == NULL)
		return result;
	complaint = text_shorten(text_of(&child->text[STDERR_FILENO]), MAX_COMPLAINT);
	if (*complaint != '\0')
		result.failure = psprintf("%s: %s", result.failure, complaint);
	return result;
}
