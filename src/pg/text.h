/* Strings, and lists of them. A "list of strings" holds plain char pointers. */
#ifndef WINNOW_TEXT_H
#define WINNOW_TEXT_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

extern int choice_find(const char *value, const char *const *names);
extern int choice_of(const char *what, const char *value, const char *const *names);
extern List *strings_from_array(Datum array);
extern Datum strings_to_array(const List *strings);
extern int strings_find(const List *strings, const char *wanted);
extern char *strings_join(const List *strings, const char *separator);
extern char *identifiers_join(const List *names);
extern void append_separator(StringInfo out, const char *separator);
extern char *vformat(const char *format, va_list args) pg_attribute_printf(1, 0);
extern char *datum_to_text(Datum value, Oid type);
extern char *text_shorten(const char *value, int max_bytes);
extern const char *text_replace(const char *value, const char *from, const char *to);
extern char *name_fold(const char *name);

/*
 * The position of the name that is spelt most like one: the same, or differing only in case, or in
 * spaces, underscores and hyphens too, or in any punctuation. -1 for none and for a tie, which sets
 * *tied unless that is NULL.
 */
extern int name_find_closest(const List *names, const char *name, bool *tied);

/* As pstrdup, but NULL stays NULL. */
static inline char *
text_copy(const char *value)
{
	return value ? pstrdup(value) : NULL;
}

#endif
