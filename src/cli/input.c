/* Reading a file to send. */
#include <errno.h>
#include <sys/stat.h>

#include "cli/input.h"
#include "cli/server.h"

Input *
input_open(const char *path)
{
	bool is_standard = strcmp(path, "-") == 0;
	const char *slash = strrchr(path, '/');
	Input *input = allocate(sizeof(Input));
	struct stat status;

	input->path = path;
	input->name = is_standard ? "stdin" : as_utf8(slash ? slash + 1 : path);
	input->file = is_standard ? stdin : fopen(path, "rb");
	if (input->file == NULL || fstat(fileno(input->file), &status) != 0)
		fail(EXIT_FAILED, format("could not open \"%s\": %s", path, strerror(errno)), NULL);
	input->size = S_ISREG(status.st_mode) ? (double) status.st_size : 0;
	return input;
}

/* Fills a buffer, unless the file ends first. */
int
input_read(Input *input, char *buffer, int size)
{
	int length = (int) fread(buffer, 1, size, input->file);
	int cause = errno;

	interrupt_check();
	if (ferror(input->file))
		fail(EXIT_FAILED, format("could not read \"%s\": %s", input->path, strerror(cause)),
		     "Nothing was sent.");
	input->done += length;
	return length;
}

void
input_close(Input *input)
{
	if (input->file != stdin)
		fclose(input->file);
	free(input);
}

bool
is_file(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}
