/* A file to send: named or the standard input, compressed with gzip or not. */
#ifndef WINNOW_CLI_INPUT_H
#define WINNOW_CLI_INPUT_H

#include <zlib.h>

#include "cli/cli.h"

#define INPUT_BYTES (128 * 1024)

typedef struct Input
{
	const char *path;
	const char *name; /* without its folder or .gz */
	double size;      /* on disk; 0 if that is unknown */
	double done;      /* of that */

	FILE *file;
	z_stream stream; /* says where the bytes in hand are, compressed or not */
	bool is_gzip;
	bool is_whole; /* the file may end here */
	unsigned char bytes[INPUT_BYTES];
} Input;

/*
 * "-" is the standard input. These end the program on an error, such as a file that
 * is cut short.
 */
extern Input *input_open(const char *path);
extern int input_read(Input *input, char *buffer, int size);
extern void input_close(Input *input);

#endif
