/* A file to send: named or the standard input, compressed with gzip or not. */
#ifndef WINNOW_CLI_INPUT_H
#define WINNOW_CLI_INPUT_H

#include <zlib.h>

#include "cli/cli.h"

typedef struct Input
{
	const char *path;
	const char *name; /* without its folder or .gz */
	gzFile stream;
	double size; /* on disk; 0 if that is unknown */
} Input;

/*
 * Connect first. "-" is the standard input. These end the program on an error, such as a file that
 * is cut short.
 */
extern Input input_open(const char *path);
extern int input_read(const Input *input, char *buffer, int size);

#endif
