/* A key as one text: its value if it has one column, and otherwise a row, such as (7,"a b"). */
#ifndef WINNOW_KEY_TEXT_H
#define WINNOW_KEY_TEXT_H

#include "access/tupdesc.h"
#include "nodes/pg_list.h"

typedef struct KeyText KeyText;

/* For some columns of a row type. The others take whole rows of that type. */
extern KeyText *key_text_create(TupleDesc desc, const List *columns);

/* It may point into the row. NULL for a key of one column that is null. */
extern const text *key_text_write(const KeyText *key, const Datum *values, const bool *nulls);

/* Sets the key's columns of a row. */
extern void key_text_read(const KeyText *key, const text *written, Datum *values, bool *nulls);

#endif
