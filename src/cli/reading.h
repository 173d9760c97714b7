/* The flags that stand for a source's options: --date-order is the option date_order. */
#ifndef WINNOW_CLI_READING_H
#define WINNOW_CLI_READING_H

#include "cli/cli.h"

/* How a file is split into fields, and how the values in those are spelled. */
extern const Option file_options[];
extern const Option value_options[];

/* Sets the option of a flag's name to a string. */
extern void reading_set(const Option *flag, const char *argument);

/* The first flags that a message of the server asks for. */
typedef struct Advice
{
	const char *flags; /* as they are typed, or NULL if it names no option */
	int start;         /* where the message begins to ask for them */
	const char *rest;  /* of the message, which may offer others instead */
} Advice;

extern Advice advice_in(const char *message);

/* A hint, with the flags for the options that it or its message names. Either may be NULL. */
extern const char *advice_with(const char *message, const char *hint);

/* A message that ends by asking for options, with their flags in place of that. */
extern const char *advice_as_flags(const char *message);

/* What was given, as a source's options. It may ask the server. */
extern char *reading_json(void);

extern void require_json(const char *option, const char *value);

#endif
