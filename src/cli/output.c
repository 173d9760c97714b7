/* Messages, and the way out. */
#include <errno.h>

#include "cli/cli.h"
#include "cli/progress.h"

/* Prints a message, if there is one, to the standard error. */
void
tell(const char *label, const char *message)
{
	char *shown;

	if (message == NULL || *message == '\0')
		return;
	shown = printable(message);
	progress_clear();
	fflush(stdout);
	fprintf(stderr, "winnow: %s: %s\n", label, shown);
	free(shown);
}

/* Ends with an error. The server rolls back whatever was not committed. */
void
fail(ExitCode code, const char *message, const char *hint)
{
	tell("error", message);
	tell("hint", hint);
	if (common.json != NULL)
		printf("{\"status\": \"failed\", \"error\": %s, \"hint\": %s}\n",
		       json_string(as_utf8(message)), json_string(as_utf8(hint)));
	exit(code);
}

/* The exit code, once all output is known to have been written. */
ExitCode
finish(ExitCode code)
{
	progress_clear();
	if (fflush(stdout) == 0 && !ferror(stdout))
		return code;
	tell("error", format("could not write the output: %s", strerror(errno)));
	return EXIT_FAILED;
}

/* Sends standard output to a file, if one other than "-" is named. */
void
output_to(const char *path)
{
	if (path != NULL && strcmp(path, "-") != 0 && freopen(path, "w", stdout) == NULL)
		fail(EXIT_FAILED, format("could not write \"%s\": %s", path, strerror(errno)), NULL);
}
