/* Parsing one JSON record into its members, with the server's parser. */
#ifndef WINNOW_JSON_PARSE_H
#define WINNOW_JSON_PARSE_H

#include "common/jsonapi.h"
#include "nodes/pg_list.h"

#include "value/span.h"

/* A key of a record, with its value. */
typedef struct Member
{
	const char *key;
	Span json;          /* as written; without data for null */
	const char *string; /* if it is one */
} Member;

/* A record while it is parsed. */
typedef struct Parse
{
	JsonLexContext *lexer;
	List *members;
	bool is_object;
	JsonParseErrorType error;
} Parse;

/* Parses text of the server's, and returns what is wrong with it, or NULL. */
extern const char *json_parse_members(Parse *parse, Span text);

#endif
