/* Reading a file to send. gzread would drop, without a word, whatever follows the gzip data. */
#include <errno.h>
#include <sys/stat.h>

#include "cli/input.h"
#include "cli/server.h"

#define GZIP_ENDING ".gz"
#define GZIP_MARK "\x1F\x8B"
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

/* What a file's batch is called. */
static const char *
name_of(const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *name = as_utf8(slash ? slash + 1 : path);
	int stem = (int) (strlen(name) - strlen(GZIP_ENDING));

	return stem > 0 && strcmp(name + stem, GZIP_ENDING) == 0 ? format("%.*s", stem, name) : name;
}

/* Gives up on a file. */
static _Noreturn void
refuse(const Input *input, const char *why)
{
	fail(EXIT_FAILED, format("could not read \"%s\": %s", input->path, why), "Nothing was sent.");
}

/* Are there bytes in hand, once more have been fetched if need be? */
static bool
has_bytes(Input *input)
{
	int cause;

	if (input->stream.avail_in > 0)
		return true;
	input->stream.next_in = input->bytes;
	input->stream.avail_in = fread(input->bytes, 1, sizeof(input->bytes), input->file);
	cause = errno;
	interrupt_check();
	if (ferror(input->file))
		refuse(input, strerror(cause));
	input->done += input->stream.avail_in;
	return input->stream.avail_in > 0;
}

/* Opens a file. */
Input *
input_open(const char *path)
{
	bool is_standard = strcmp(path, "-") == 0;
	Input *input = allocate(sizeof(Input));
	struct stat status;

	input->path = path;
	input->name = is_standard ? "stdin" : name_of(path);
	input->file = is_standard ? stdin : fopen(path, "rb");
	if (input->file == NULL || fstat(fileno(input->file), &status) != 0)
		fail(EXIT_FAILED, format("could not open \"%s\": %s", path, strerror(errno)), NULL);
	input->size = S_ISREG(status.st_mode) ? (double) status.st_size : 0;
	input->is_whole = true;
	input->is_gzip = has_bytes(input) && memcmp(input->bytes, GZIP_MARK, 2) == 0;
	if (input->is_gzip && inflateInit2(&input->stream, GZIP_WINDOW_BITS) != Z_OK)
		refuse(input, "out of memory");
	return input;
}

/* Unpacks bytes in hand. One piece of gzip data may follow another. */
static void
unpack(Input *input)
{
	int status = inflate(&input->stream, Z_NO_FLUSH);

	if (status != Z_OK && status != Z_STREAM_END)
		refuse(input, "its gzip data is damaged, or is followed by something else");
	input->is_whole = status == Z_STREAM_END;
	if (input->is_whole)
		inflateReset(&input->stream);
}

/* Passes on bytes in hand as they are. */
static void
pass_on(z_stream *stream)
{
	uInt length = stream->avail_in < stream->avail_out ? stream->avail_in : stream->avail_out;

	memcpy(stream->next_out, stream->next_in, length);
	stream->next_in += length;
	stream->avail_in -= length;
	stream->next_out += length;
	stream->avail_out -= length;
}

/* Fills a buffer, unless the file ends first. */
int
input_read(Input *input, char *buffer, int size)
{
	z_stream *stream = &input->stream;

	stream->next_out = (Bytef *) buffer;
	stream->avail_out = size;
	while (stream->avail_out > 0 && has_bytes(input))
		if (input->is_gzip)
			unpack(input);
		else
			pass_on(stream);
	if (stream->avail_out > 0 && !input->is_whole)
		refuse(input, "its gzip data is cut short");
	return size - (int) stream->avail_out;
}

/* Closes a file. */
void
input_close(Input *input)
{
	if (input->is_gzip)
		inflateEnd(&input->stream);
	if (input->file != stdin)
		fclose(input->file);
	free(input);
}
