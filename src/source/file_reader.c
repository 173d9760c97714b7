/* What the readers of all formats have in common. */
#include "postgres.h"

#include "utils/json.h"

#include "pg/text.h"
#include "source/file_reader.h"

FileReader *
reader_create(Size size, const FileRequest *request, Window *window)
{
	FileReader *reader = palloc0(size);

	reader->request = *request;
	reader->memory = CurrentMemoryContext;
	reader->window = window;
	return reader;
}

void
reader_set_columns(FileReader *reader, List *columns)
{
	reader->columns = columns;
	reader->record.values = palloc0(sizeof(Span) * list_length(columns));
	if (columns != NIL)
		reader->nulls = read_options_nulls(reader->request.options, columns);
}

void
reader_reject(FileReader *reader, const char *code, const char *problem)
{
	reader->record.problem = psprintf("line " INT64_FORMAT ": %s", reader->record.line, problem);
	reader->record.code = code;
	reader->record.raw = reader->show(reader);
}

char *
reader_values_json(const FileReader *reader)
{
	StringInfo members = makeStringInfo();

	for (int i = 0; i < list_length(reader->columns); i++)
	{
		Span value = reader->record.values[i];

		append_separator(members, ",");
		escape_json(members, list_nth(reader->columns, i));
		appendStringInfoChar(members, ':');
		if (value.data == NULL)
			appendStringInfoString(members, "null");
		else
			escape_json(members, pnstrdup(value.data, value.length));
	}
	return psprintf("{%s}", members->data);
}

void
reader_notice(FileReader *reader, const char *notice)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->memory);

	reader->notices = lappend(reader->notices, pstrdup(notice));
	MemoryContextSwitchTo(caller);
}

void
reader_skip(FileReader *reader, const char *why, const List *lines)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->memory);
	List *kept = NIL;
	ListCell *cell;

	foreach (cell, lines)
		kept = lappend(kept, pstrdup(text_shorten(lfirst(cell), SHOWN_BYTES)));
	if (kept != NIL)
		reader_notice(reader,
		              psprintf("skipped %s: \"%s\"", why,
		                       text_shorten(strings_join(kept, "\", \""), 4 * SHOWN_BYTES)));
	reader->skipped = list_concat(reader->skipped, kept);
	MemoryContextSwitchTo(caller);
}

bool *
reader_columns_among(const FileReader *reader, const List *names)
{
	const List *folded = names_fold(names);
	bool *among = palloc0(list_length(reader->columns));

	for (int i = 0; i < list_length(reader->columns) && names != NIL; i++)
		among[i] = name_find_loosely(names, folded, list_nth(reader->columns, i)) >= 0;
	return among;
}

char *
column_name_of(const char *name, const char *suffix)
{
	int room = NAMEDATALEN - 1 - (int) strlen(suffix);

	return psprintf("%.*s%s", pg_mbcliplen(name, (int) strlen(name), room), name, suffix);
}
