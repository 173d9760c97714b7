/*
 * From a header's names to columns. Each field first gets a name that a column can have: column_3
 * for a blank one, note_2 for a second note, and the first 63 bytes of a long one.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/stage.h"
#include "pg/chunk.h"
#include "pg/text.h"
#include "source/column_use.h"
#include "source/csv_columns.h"
#include "source/fault.h"

typedef struct Matching
{
	FileReader *reader;
	const FileRequest *request;
	const List *written; /* the names in the file */
	int64 line;
	const RowSample *rows;
	FileFormat format;
	List *names; /* those made from them; empty for a field that gets none */
} Matching;

static void
refuse_header(const Matching *matching, const char *problem, const char *hint)
{
	fault_raise((Fault){CODE_BAD_HEADER, matching->line,
	                    matching->line > 0 ? psprintf("the header, at line " INT64_FORMAT ", %s",
	                                                  matching->line, problem)
	                                       : psprintf("the option widths %s", problem),
	                    hint});
}

static void
refuse_repeat(const Matching *matching, const char *name)
{
	refuse_header(matching, psprintf("repeats the name \"%s\"", text_shorten(name, SHOWN_BYTES)),
	              "Rename one of the two, or remove it.");
}

char *
positional_name(int field)
{
	return psprintf("column_%d", field + 1);
}

static bool
is_blank(const Matching *matching, int field)
{
	return *(const char *) list_nth(matching->written, field) == '\0';
}

static bool
is_expected(const FileRequest *request, const char *name)
{
	return strings_find(request->columns, name) >= 0 ||
	       name_find_closest(request->likely, name, NULL) >= 0;
}

/* Has a field no name, and only such fields before it? pandas and R put the row labels there. */
static bool
is_row_label(const Matching *matching, int field)
{
	for (; field >= 0; field--)
		if (!is_blank(matching, field))
			return false;
	return true;
}

/*
 * Is a field without a name a column? In text, a few values past the last name are more likely the
 * work of a stray separator.
 */
static bool
is_unnamed_column(const Matching *matching, int field)
{
	bool is_past_names = matching->format != FORMAT_XLSX;

	if (matching->format == FORMAT_FIXED)
		return false;
	if (is_expected(matching->request, positional_name(field)))
		return true;
	if (matching->rows->filled[field] == 0)
		return false;
	for (int i = field + 1; i < list_length(matching->written) && is_past_names; i++)
		is_past_names = is_blank(matching, i);
	return !is_past_names || 2 * matching->rows->filled[field] > matching->rows->rows;
}

/* Is a name among some? Case tells two apart only where both are expected as they are. */
static bool
is_taken(const FileRequest *request, const List *names, const char *name)
{
	const List *expected = request->columns != NIL ? request->columns : request->likely;
	ListCell *cell;

	foreach (cell, names)
		if (pg_strcasecmp(name, lfirst(cell)) == 0 &&
		    (strcmp(name, lfirst(cell)) == 0 || strings_find(expected, name) < 0 ||
		     strings_find(expected, lfirst(cell)) < 0))
			return true;
	return false;
}

/* A name that comes again gets a number. If it is used, the numbered one must be expected too. */
static char *
number_repeat(const Matching *matching, const char *name)
{
	const FileRequest *request = matching->request;
	char *numbered;
	int number = 1;

	/* Counting the repeats so far spares trying each of their numbers. */
	for (int i = 0; i < list_length(matching->names); i++)
		number += pg_strcasecmp(list_nth(matching->written, i), name) == 0;
	number = Max(number, 2);
	do
		numbered = column_name_of(name, psprintf("_%d", number++));
	while (is_taken(request, matching->names, numbered) ||
	       is_taken(request, matching->written, numbered));
	if (name_find_closest(request->likely, numbered, NULL) < 0 &&
	    (request->columns == NIL || !column_is_used(request, numbered)) &&
	    column_is_used(request, column_name_of(name, "")))
		refuse_repeat(matching, name);
	return numbered;
}

static void
make_names(Matching *matching)
{
	int named = 0;

	for (int i = 0; i < list_length(matching->written); i++)
	{
		const char *written = list_nth(matching->written, i);
		char *name;

		CHECK_FOR_INTERRUPTS();
		if (*written == '\0' && is_unnamed_column(matching, i))
			written = positional_name(i);
		name = column_name_of(written, "");
		if (*name != '\0' && ++named > MAX_SOURCE_COLUMNS)
			refuse_header(matching, psprintf("has more than %d columns", MAX_SOURCE_COLUMNS), NULL);
		if (*name != '\0' && is_taken(matching->request, matching->names, name))
			name = number_repeat(matching, written);
		matching->names = lappend(matching->names, name);
	}
}

/* Refuses what "winnow rejects" wrote, which only "winnow fix" reads rightly. */
static void
refuse_sheet_of_rejects(const Matching *matching)
{
	if (matching->request->source != NULL && strings_find(matching->names, "_reject_id") >= 0 &&
	    strings_find(matching->names, "_write_off") >= 0 &&
	    !is_expected(matching->request, "_reject_id"))
		refuse_header(matching, "is that of a sheet of rejects",
		              "Give the file to \"winnow fix\".");
}

/* Refuses a header that is one field with several expected names in it. */
static void
refuse_unsplit(const Matching *matching)
{
	const FileRequest *request = matching->request;
	const char *whole = linitial(matching->written);
	const char *folded = name_fold(whole);
	int found = 0;
	ListCell *cell;

	if (list_length(matching->written) > 1 || matching->format == FORMAT_XLSX ||
	    matching->format == FORMAT_FIXED || is_expected(request, linitial(matching->names)))
		return;
	foreach (cell, names_fold(request->columns != NIL ? request->columns : request->likely))
		found += *(const char *) lfirst(cell) != '\0' && strstr(folded, lfirst(cell)) != NULL;
	if (found > 1)
		refuse_header(matching,
		              psprintf("is a single field, \"%s\"; set the option delimiter or, if its "
		                       "columns have fixed widths, the option widths",
		                       text_shorten(whole, SHOWN_BYTES)),
		              NULL);
}

/* Finds each field's column. Of two names that are like one column's, the closer gets it. */
static int *
find_columns(const Matching *matching, const List *columns)
{
	const List *folded = names_fold(columns);
	int *column_of = palloc(sizeof(int) * list_length(matching->names));
	int *field_of = palloc0(sizeof(int) * list_length(columns)); /* from 1 */

	for (int i = 0; i < list_length(matching->names); i++)
	{
		char *name = list_nth(matching->names, i);
		int column = *name == '\0' ? NO_COLUMN : name_find_loosely(columns, folded, name);
		int rival = column == NO_COLUMN ? -1 : field_of[column] - 1;
		int closer = rival < 0
		                 ? 1
		                 : name_find_closest(list_make2(list_nth(matching->names, rival), name),
		                                     list_nth(columns, column), NULL);

		if (closer < 0)
			refuse_repeat(matching, name);
		column_of[i] = closer == 1 ? column : NO_COLUMN;
		if (closer == 1 && rival >= 0)
			column_of[rival] = NO_COLUMN;
		if (column_of[i] != NO_COLUMN)
			field_of[column] = i + 1;
	}
	return column_of;
}

/* Decides on the fields that have no column. Returns the names that stand in the way. */
static List *
settle_extra_fields(const Matching *matching, int *column_of, List **columns)
{
	const FileRequest *request = matching->request;
	bool takes_all = request->columns == NIL || request->adds_columns;
	bool ignores = request->options->extra_columns == EXTRA_IGNORE;
	List *unknown = NIL;
	List *ignored = NIL;

	for (int i = 0; i < list_length(matching->names); i++)
	{
		char *name = list_nth(matching->names, i);

		if (column_of[i] != NO_COLUMN)
			continue;
		if (*name == '\0')
			column_of[i] = ignores || matching->format == FORMAT_FIXED ? IGNORED_COLUMN : NO_COLUMN;
		else if (request->columns != NIL && strcmp(name, ROW_NUMBER) == 0)
			column_of[i] = IGNORED_COLUMN;
		else if (takes_all)
		{
			column_of[i] = list_length(*columns);
			*columns = lappend(*columns, name);
		}
		else if (ignores || is_row_label(matching, i))
		{
			column_of[i] = IGNORED_COLUMN;
			ignored = lappend(ignored, name);
		}
		else if (!is_blank(matching, i))
			unknown = lappend(unknown, name);
	}
	if (ignored != NIL)
		reader_notice(matching->reader,
		              psprintf("ignored \"%s\", unknown to the source",
		                       text_shorten(strings_join(ignored, "\", \""), SHOWN_BYTES)));
	return unknown;
}

/* Marks the columns that the file lacks. Returns those that it must not lack. */
static List *
settle_absent_columns(const Matching *matching, const int *column_of)
{
	FileReader *reader = matching->reader;
	int ncolumns = list_length(reader->columns);
	bool *absent = memset(palloc(ncolumns), true, ncolumns);
	bool is_allowed = matching->request->options->absent != ABSENT_UNSET;
	List *missing = NIL;

	for (int i = 0; i < list_length(matching->names); i++)
		if (column_of[i] >= 0)
			absent[column_of[i]] = false;
	if (memchr(absent, true, ncolumns) != NULL)
		reader->record.absent = absent;
	if (memchr(absent, false, ncolumns) == NULL)
		return reader->columns;
	for (int i = 0; i < ncolumns && !is_allowed; i++)
		if (absent[i] && column_is_used(matching->request, list_nth(reader->columns, i)))
			missing = lappend(missing, list_nth(reader->columns, i));
	return missing;
}

static void
append_names(StringInfo problem, const char *before, const List *names, const char *after)
{
	if (names == NIL)
		return;
	append_separator(problem, ", and ");
	appendStringInfo(problem, "%s \"%s\"%s", before,
	                 text_shorten(strings_join(names, "\", \""), SHOWN_BYTES), after);
}

/* A header that both lacks and adds names has more likely renamed them, which no option cures. */
static void
refuse_misfit(const Matching *matching, const List *missing, const List *unknown)
{
	StringInfo problem = makeStringInfo();
	int blank = strings_find(matching->written, "");

	append_names(problem, "lacks", missing, "");
	append_names(problem, "has", unknown, ", unknown to the source");
	if (missing != NIL && blank >= 0)
		appendStringInfo(problem, ", and has a blank name for column %d", blank + 1);
	else if (missing == NIL)
		appendStringInfoString(problem, "; set the option extra_columns to \"ignore\" or \"add\"");
	else if (unknown == NIL)
		appendStringInfoString(problem, "; set the option absent to \"keep\" or \"null\"");
	refuse_header(
		matching, problem->data,
		psprintf("The source's columns are %s. winnow.alter_source changes them.",
	             text_shorten(strings_join(matching->reader->columns, ", "), SHOWN_BYTES)));
}

int *
csv_match_columns(FileReader *reader, const List *names, int64 line, const RowSample *rows,
                  FileFormat format)
{
	Matching matching = {reader, &reader->request, names, line, rows, format, NIL};
	List *columns = list_copy(reader->request.columns);
	List *unknown;
	List *missing;
	int *column_of;

	make_names(&matching);
	refuse_sheet_of_rejects(&matching);
	refuse_unsplit(&matching);
	column_of = find_columns(&matching, columns);
	unknown = settle_extra_fields(&matching, column_of, &columns);
	reader_set_columns(reader, columns);
	reader->header = matching.names;
	missing = settle_absent_columns(&matching, column_of);
	if (missing != NIL || unknown != NIL)
		refuse_misfit(&matching, missing, unknown);
	return column_of;
}
