/* The differences between server versions that only checks meet. */
#ifndef WINNOW_CHECK_COMPAT_H
#define WINNOW_CHECK_COMPAT_H

#include "common/jsonapi.h"
#include "mb/pg_wchar.h"

#if PG_VERSION_NUM >= 170000
#define json_lexer(data, length)                                                                   \
	makeJsonLexContextCstringLen(NULL, data, length, GetDatabaseEncoding(), true)
#else
#define json_lexer(data, length)                                                                   \
	makeJsonLexContextCstringLen(unconstify(char *, data), length, GetDatabaseEncoding(), true)
#endif

#if PG_VERSION_NUM >= 180000
#define check_is_enforced(check) ((check)->ccenforced)
#else
#define check_is_enforced(check) true
#endif

#endif
