/* Reading a file to send. zlib passes on what is not compressed as it is. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/input.h"
#include "cli/server.h"

#define GZIP_ENDING ".gz"
#define READ_AHEAD_BYTES (128 * 1024)

/* A name as the server can take it: where it is not UTF-8, with only its ASCII. */
static const char *
valid_name(const char *name)
{
	char *copy = allocate(2 * strlen(name) + 1);
	int is_invalid;

	PQescapeStringConn(server_connection(), copy, name, strlen(name), &is_invalid);
	memcpy(copy, name, strlen(name) + 1);
	for (char *c = copy; is_invalid && *c != '\0'; c++)
		if ((unsigned char) *c >= 0x80)
			*c = '?';
	return copy;
}

/* What a file's batch is called. */
static const char *
name_of(const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *name = valid_name(slash ? slash + 1 : path);
	int stem = (int) (strlen(name) - strlen(GZIP_ENDING));

	return stem > 0 && strcmp(name + stem, GZIP_ENDING) == 0 ? format("%.*s", stem, name) : name;
}

/* Opens a file. */
Input
input_open(const char *path)
{
	bool is_standard = strcmp(path, "-") == 0;
	int descriptor = is_standard ? dup(STDIN_FILENO) : open(path, O_RDONLY);
	Input input = {path, is_standard ? "stdin" : name_of(path), NULL, 0};
	struct stat status;

	if (descriptor < 0 || fstat(descriptor, &status) != 0 ||
	    (input.stream = gzdopen(descriptor, "rb")) == NULL)
		fail(EXIT_FAILED, format("could not open \"%s\": %s", path, strerror(errno)), NULL);
	gzbuffer(input.stream, READ_AHEAD_BYTES);
	input.size = S_ISREG(status.st_mode) ? (double) status.st_size : 0;
	return input;
}

/* Fills a buffer, unless the file ends first. */
int
input_read(const Input *input, char *buffer, int size)
{
	int length = gzread(input->stream, buffer, size);
	int cause = errno;
	int error;

	interrupt_check();
	gzerror(input->stream, &error);
	if (length < 0 || error != Z_OK)
		fail(EXIT_FAILED,
		     format("could not read \"%s\": %s", input->path,
		            error == Z_ERRNO       ? strerror(cause)
		            : error == Z_BUF_ERROR ? "its gzip data is cut short"
		                                   : "its gzip data is damaged"),
		     "Nothing was sent.");
	return length;
}
