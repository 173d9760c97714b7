/* Messages that are not raised, and the lines of a run's log. */
#ifndef WINNOW_LOG_H
#define WINNOW_LOG_H

#include "pg/sql.h"

/* Where in a run a message belongs. Any of it may be missing. */
typedef struct LogPlace
{
	const char *target;
	const char *source;
	int64 batch_id;
	const char *step;
	int64 row;
} LogPlace;

/* Its detail and hint can be set afterwards. */
extern ErrorData *message_create(int sqlerrcode, const char *format, ...) pg_attribute_printf(2, 3);

/* An error's message and detail on one line, and its SQLSTATE. Each takes NULL for no error. */
extern const char *record_error_text(const ErrorData *error);
extern SqlArg arg_sqlstate(const ErrorData *error);

/* A list of lines that wait to be written. Each is a copy, in the given memory. */
extern List *log_append(List *lines, MemoryContext memory, const char *level, const LogPlace *place,
                        const ErrorData *message);
extern ErrorData *log_last_message(const List *lines);
extern void log_write(const List *lines, int64 run_id);

/* Writes one line at once. */
extern void record_log(int64 run_id, const char *level, const LogPlace *place,
                       const ErrorData *message);

#endif
