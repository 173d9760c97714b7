/* Messages that quote values: "{name} is over its limit of {credit}". {{ and }} are braces. */
#ifndef WINNOW_TEMPLATE_H
#define WINNOW_TEMPLATE_H

#include "check/check.h"

typedef struct Template
{
	List *texts; /* one more than there are names */
	List *names;
} Template;

/* Parses a check's message, or refuses it. */
extern Template *template_parse(const CheckDef *check);

/* The message with a string, or NULL, for each name. */
extern char *template_fill(const Template *template, const List *values);

#endif
