/* A stream of bytes as UTF-8, by iconv. */
#include "postgres.h"

#include <iconv.h>

#include "utils/builtins.h"

#include "source/transcode.h"

/* More than iconv writes in one step. */
#define LEAST_ROOM 64

typedef struct Transcoder
{
	ByteStream stream;
	ByteStream *bytes;
	iconv_t converter;
	int unit;               /* the bytes of the encoding's shortest character */
	StringInfoData pending; /* read, but not converted */
	bool has_ended;
} Transcoder;

/* Runs iconv on the bytes that are left, or with none has it finish. Returns 0 or its errno. */
static int
convert(Transcoder *transcoder, char **from, size_t *left, StringInfo out)
{
	size_t room;
	char *to;
	int failure;

	enlargeStringInfo(out, (left ? (int) *left : 0) + LEAST_ROOM);
	room = out->maxlen - out->len - 1;
	to = out->data + out->len;
	failure = iconv(transcoder->converter, from, left, &to, &room) == (size_t) -1 ? errno : 0;
	out->len = (int) (to - out->data);
	return failure;
}

/* Converts what is pending. A character that is cut short waits, unless no more bytes will come. */
static void
convert_pending(Transcoder *transcoder, StringInfo out)
{
	char *from = transcoder->pending.data;
	size_t left = transcoder->pending.len;

	while (left > 0)
	{
		int failure = convert(transcoder, &from, &left, out);

		if (failure == EINVAL && !transcoder->has_ended)
			break;
		for (int i = 0; failure != E2BIG && left > 0 && i < transcoder->unit; i++, left--)
			appendStringInfo(out, "%c%02x", BAD_BYTE_MARK, (unsigned char) *from++);
	}
	memmove(transcoder->pending.data, from, left);
	transcoder->pending.len = (int) left;
	if (transcoder->has_ended)
		convert(transcoder, NULL, NULL, out);
}

static bool
read_transcoded(ByteStream *self, StringInfo out)
{
	Transcoder *transcoder = (Transcoder *) self;
	int before = out->len;

	while (out->len == before && !transcoder->has_ended)
	{
		transcoder->has_ended = !transcoder->bytes->read(transcoder->bytes, &transcoder->pending);
		convert_pending(transcoder, out);
	}
	return out->len > before;
}

/* Converts zeros, one more each time, until they make a character. */
static int
measure_unit(iconv_t converter)
{
	char zeros[sizeof(pg_wchar)] = {0};
	char result[LEAST_ROOM];

	for (size_t unit = 1; unit <= sizeof(zeros); unit++)
	{
		char *from = zeros;
		char *to = result;
		size_t left = unit;
		size_t room = sizeof(result);

		if (iconv(converter, &from, &left, &to, &room) != (size_t) -1 || errno != EINVAL)
			return (int) unit;
	}
	return 1;
}

static iconv_t
open_converter(const Encoding *encoding)
{
	iconv_t converter = iconv_open("UTF-8", encoding->iconv_name);

	if (converter == (iconv_t) -1)
		elog(ERROR, "could not convert from the encoding %s: %m", encoding->name);
	return converter;
}

static void
release_converter(void *converter)
{
	iconv_close(converter);
}

ByteStream *
transcode_open(ByteStream *bytes, const Encoding *encoding)
{
	Transcoder *transcoder = palloc0(sizeof(Transcoder));
	iconv_t probe = open_converter(encoding);

	/* The probe is not used again: it has settled on a byte order. */
	transcoder->unit = measure_unit(probe);
	iconv_close(probe);
	transcoder->stream.read = read_transcoded;
	transcoder->bytes = bytes;
	initStringInfo(&transcoder->pending);
	transcoder->converter = open_converter(encoding);
	release_with_memory(release_converter, transcoder->converter);
	return &transcoder->stream;
}

Span
transcode_restore(Span text)
{
	char *bytes = palloc(text.length);
	int length = 0;

	for (int i = 0; i < text.length; length++)
	{
		bool is_bad = text.data[i] == BAD_BYTE_MARK && i + BAD_BYTE_LENGTH <= text.length;

		bytes[length] = text.data[i];
		if (is_bad)
			hex_decode(text.data + i + 1, BAD_BYTE_LENGTH - 1, bytes + length);
		i += is_bad ? BAD_BYTE_LENGTH : 1;
	}
	return (Span){bytes, length};
}
