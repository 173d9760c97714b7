/* Making a table for some files. It starts with no columns, so that they can be sent to it. */
#ifndef WINNOW_CLI_CREATE_H
#define WINNOW_CLI_CREATE_H

#include "cli/scope.h"

/* Makes the table, and a source that keeps these options. Call it inside a transaction. */
extern Destination create_empty(const char *name, const char *source, const char *options);

/*
 * The rows of winnow.profile_batches. If the dates show the order of day and month, the source is
 * given that first. A file that cannot be read ends the program.
 */
extern PGresult *create_profile(const Destination *to, const char *batches, const char *target,
                                bool makes_table);

/* Gives the table the columns of some batches, and returns its definition. */
extern const char *create_columns(const Destination *to, const char *batches, bool is_kept);

#endif
