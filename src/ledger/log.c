/* Messages that are not raised, and the lines of a run's log. */
#include "postgres.h"

#include "ledger/log.h"
#include "pg/text.h"

typedef struct LogLine
{
	const char *level;
	LogPlace place;
	ErrorData *message;
} LogLine;

ErrorData *
message_create(int sqlerrcode, const char *format, ...)
{
	ErrorData *message = palloc0(sizeof(ErrorData));
	va_list args;

	va_start(args, format);
	message->message = vformat(format, args);
	va_end(args);
	message->sqlerrcode = sqlerrcode;
	return message;
}

const char *
record_error_text(const ErrorData *error)
{
	if (error == NULL)
		return NULL;
	return error->detail ? psprintf("%s: %s", error->message, error->detail) : error->message;
}

SqlArg
arg_sqlstate(const ErrorData *error)
{
	return arg_text(error && error->sqlerrcode != 0 ? unpack_sql_state(error->sqlerrcode) : NULL);
}

void
record_log(int64 run_id, const char *level, const LogPlace *place, const ErrorData *message)
{
	store_run(
		"INSERT INTO winnow._log (run_id, level, target, source, batch_id, step, row_number, "
		"sqlstate, message, detail, hint) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
		ARGS(arg_int(run_id), arg_text(level), arg_text(place->target), arg_text(place->source),
	         arg_id(place->batch_id), arg_text(place->step), arg_id(place->row),
	         arg_sqlstate(message), arg_text(record_error_text(message)), arg_text(message->detail),
	         arg_text(message->hint)));
}

List *
log_append(List *lines, MemoryContext memory, const char *level, const LogPlace *place,
           const ErrorData *message)
{
	MemoryContext caller = MemoryContextSwitchTo(memory);
	LogLine *line = palloc(sizeof(LogLine));

	line->level = level;
	line->place = (LogPlace){text_copy(place->target), text_copy(place->source), place->batch_id,
	                         text_copy(place->step), place->row};
	line->message = message_create(message->sqlerrcode, "%s", message->message);
	line->message->detail = text_copy(message->detail);
	line->message->hint = text_copy(message->hint);
	lines = lappend(lines, line);
	MemoryContextSwitchTo(caller);
	return lines;
}

ErrorData *
log_last_message(const List *lines)
{
	return ((LogLine *) llast(lines))->message;
}

void
log_write(const List *lines, int64 run_id)
{
	ListCell *cell;

	foreach (cell, lines)
	{
		const LogLine *line = lfirst(cell);

		record_log(run_id, line->level, &line->place, line->message);
	}
}
