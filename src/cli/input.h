/* A file to send: a named one, or the standard input. */
#ifndef WINNOW_CLI_INPUT_H
#define WINNOW_CLI_INPUT_H

#include "cli/cli.h"

typedef struct Input
{
	const char *path;
	const char *name; /* without its folder */
	double size;      /* 0 if that is unknown */
	double done;
	FILE *file;
} Input;

/* "-" is the standard input. These end the program on an error. */
extern Input *input_open(const char *path);
extern int input_read(Input *input, char *buffer, int size);
extern void input_close(Input *input);

/* Is there something other than a folder at this path? */
extern bool is_file(const char *path);

#endif
