/* The options that say how to read a file. They hold for one command, and change no source. */
#ifndef WINNOW_CLI_READING_H
#define WINNOW_CLI_READING_H

#include "cli/cli.h"

typedef struct Reading
{
	const char *format;
	const char *delimiter;
	const char *encoding;
	const char *no_header;
	const char *records;
	const char *document;
	const char *decimal_mark;
	const char *group_mark;
	const char *date_order;
	const char *time_zone;
	const char *options;
} Reading;

extern Reading reading;

#define OPTION_DELIMITER                                                                           \
	{                                                                                              \
		"delimiter", 0, "CHAR", "the separator, if not a comma, semicolon, tab or bar",            \
			&reading.delimiter, NULL                                                               \
	}
#define OPTION_ENCODING                                                                            \
	{                                                                                              \
		"encoding", 0, "NAME", "if not UTF-8: WIN1252, LATIN1, SJIS, ...", &reading.encoding, NULL \
	}

extern void reading_add_null(const char *word);

/* What was given, as a source's options. It asks the server. */
extern char *reading_json(void);

#endif
