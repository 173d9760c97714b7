/* How the server's JSON parser differs between the supported versions. */
#ifndef WINNOW_SOURCE_COMPAT_H
#define WINNOW_SOURCE_COMPAT_H

#include "common/jsonapi.h"

#if PG_VERSION_NUM >= 160000
#define JSON_ACTION JsonParseErrorType
#define JSON_GO_ON return JSON_SUCCESS
#define JSON_ESCAPES_RAISE false
#else
#define JSON_ACTION void
#define JSON_GO_ON return
#define JSON_ESCAPES_RAISE true /* one for a character that the database lacks */
#endif

#if PG_VERSION_NUM >= 170000
#define json_lexer(text, length, encoding)                                                         \
	makeJsonLexContextCstringLen(NULL, text, length, encoding, true)
#else
#define json_lexer(text, length, encoding)                                                         \
	makeJsonLexContextCstringLen(unconstify(char *, text), length, encoding, true)
#endif

#endif
