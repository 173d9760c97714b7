/* What a spreadsheet does to a cell that nobody edits. */
#ifndef WINNOW_CLI_RESPELLING_H
#define WINNOW_CLI_RESPELLING_H

#include "cli/cli.h"

/*
 * Is a cell the text that was written there? A sheet keeps neither line ends, nor "" against NULL,
 * nor a character that its encoding lacks.
 */
extern bool is_same_text(const char *written, const char *cell);

/* Is it that text with other spaces at its ends? */
extern bool is_trimmed(const char *written, const char *cell);

/* Is it that, or the same number, datetime or truth in another spelling? */
extern bool is_respelled(const char *written, const char *cell);

#endif
