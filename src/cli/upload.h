/* Sending files to a source as batches. */
#ifndef WINNOW_CLI_UPLOAD_H
#define WINNOW_CLI_UPLOAD_H

#include "cli/server.h"

typedef struct Upload
{
	const char *scope;
	const char *options; /* these three may be NULL */
	const char *metadata;
	const char *mode;
	bool allows_copies; /* of files that have loaded before */

	/* These are set by upload_files. */
	const char *batches; /* their ids, as an SQL array */
	double lines;        /* counted only where a progress bar is shown, and only in text */
} Upload;

/* Begins the transaction, and makes the extension if the database lacks it and the user may. */
extern void upload_begin(bool is_kept);

/* Sends some files in flat memory. With none, it sends the standard input. */
extern void upload_files(Upload *upload, int count, char **paths);

#endif
