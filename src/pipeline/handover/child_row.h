/* Making a child's rows of one row of its parent. */
#ifndef WINNOW_CHILD_ROW_H
#define WINNOW_CHILD_ROW_H

#include "catalog/target.h"
#include "pg/chunk.h"

typedef struct ParentColumns
{
	List *names;
	List *numbers; /* the names of those whose type is a number's, and whose text is SQL's */
} ParentColumns;

typedef struct ChildLayout ChildLayout;

/* For a child's columns, without _row. It raises if the parent lacks one. */
extern ChildLayout *child_layout_create(const Source *child, const List *columns,
                                        const ParentColumns *parent);

/* Does the child have a row for each element of an array? */
extern bool child_layout_has_records(const ChildLayout *layout);

/* Sets those of a child's values that are its parent's, and leaves the others. */
extern void child_take_parent(const ChildLayout *layout, RowImage parent, Datum *values,
                              bool *nulls);

/* A parent's array: NULL if it has none. If that cannot be read, sets the problem and the text. */
extern JsonbContainer *child_records(const ChildLayout *layout, RowImage parent,
                                     const char **problem, const char **text);

/* Sets the values that an element gives. It raises if one could as well be the parent's. */
extern void child_take_element(ChildLayout *layout, const JsonbValue *element, Datum *values,
                               bool *nulls);

#endif
