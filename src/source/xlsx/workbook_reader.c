/* Choosing a workbook's sheet: the one that is asked for, the only one, or the one that fits. */
#include "postgres.h"

#include "utils/memutils.h"

#include "pg/text.h"
#include "source/csv_layout.h"
#include "source/csv_reader.h"
#include "source/fault.h"
#include "source/xlsx/sheet.h"
#include "source/xlsx/workbook_reader.h"

/* A sheet that has something on it, and how its header compares with the expected names. */
typedef struct Candidate
{
	const Sheet *sheet;
	int names;
	int matches;
} Candidate;

static const char *
list_names(const List *sheets)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, sheets)
		names = lappend(names, psprintf("\"%s\"", ((const Sheet *) lfirst(cell))->name));
	return text_shorten(strings_join(names, ", "), SHOWN_BYTES);
}

/* A name goes before a number, as a sheet may well be called 2031. */
static const Sheet *
find_sheet(const Workbook *workbook, const ReadOptions *options)
{
	const Sheet *numbered = NULL;
	ListCell *cell;

	foreach (cell, workbook->sheets)
	{
		const Sheet *sheet = lfirst(cell);

		if (!options->sheet_is_number &&
		    span_is_word(span_trim(span_of(sheet->name)), options->sheet))
			return sheet;
		if (!options->sheet_is_number && strcmp(sheet->name, options->sheet) == 0)
			return sheet;
		if (strcmp(psprintf("%d", sheet->number), options->sheet) == 0)
			numbered = sheet;
	}
	if (numbered == NULL)
		fault_raise(
			(Fault){CODE_UNREADABLE, 0,
		            psprintf("the workbook has no sheet \"%s\"; set the option sheet to one of %s",
		                     options->sheet, list_names(workbook->sheets)),
		            NULL});
	return numbered;
}

/* Looks at the start of each sheet that is not hidden. */
static List *
find_candidates(const FileRequest *request, const Workbook *workbook)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow sheet", ALLOCSET_DEFAULT_SIZES);
	List *candidates = NIL;
	ListCell *cell;

	foreach (cell, workbook->sheets)
	{
		const Sheet *sheet = lfirst(cell);
		Candidate *candidate;
		MemoryContext caller;
		CsvLayout layout;

		if (sheet->is_hidden)
			continue;
		caller = MemoryContextSwitchTo(scratch);
		layout =
			csv_find_layout(request, window_open(sheet_source(sheet), &utf8_encoding), FORMAT_XLSX);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		if (layout.header < 0)
			continue;
		candidate = palloc(sizeof(Candidate));
		*candidate = (Candidate){sheet, layout.names, layout.matches};
		candidates = lappend(candidates, candidate);
	}
	return candidates;
}

/* Does a sheet fit about as well as the best, as that of a month that lacks one column does? */
static bool
is_rival(const Candidate *other, const Candidate *best)
{
	return other != best &&
	       (other->matches == best->matches ||
	        (other->matches == other->names && 2 * other->matches > best->matches));
}

/* The sheet that has most of the expected names. Gives the others that have something on them. */
static const Sheet *
choose_sheet(const FileRequest *request, const Workbook *workbook, List **others)
{
	List *candidates = find_candidates(request, workbook);
	const Candidate *best = NULL;
	bool is_tied = false;
	ListCell *cell;

	foreach (cell, candidates)
		if (best == NULL || ((const Candidate *) lfirst(cell))->matches > best->matches)
			best = lfirst(cell);
	if (best == NULL)
		return linitial(workbook->sheets);
	foreach (cell, candidates)
	{
		is_tied |= is_rival(lfirst(cell), best);
		*others = lappend(*others, unconstify(Sheet *, ((const Candidate *) lfirst(cell))->sheet));
	}
	if (is_tied)
		fault_raise(
			(Fault){CODE_BAD_HEADER, 0,
		            psprintf("the workbook has several sheets; set the option sheet to one of %s",
		                     list_names(*others)),
		            NULL});
	*others = list_delete_ptr(*others, unconstify(Sheet *, best->sheet));
	return best->sheet;
}

FileReader *
workbook_reader_open(const FileRequest *request)
{
	Workbook *workbook = workbook_open(request->content);
	const Sheet *sheet = request->options->sheet ? find_sheet(workbook, request->options) : NULL;
	List *others = NIL;
	FileReader *reader;

	workbook_load(workbook);
	if (sheet == NULL)
		sheet = list_length(workbook->sheets) == 1 ? linitial(workbook->sheets)
		                                           : choose_sheet(request, workbook, &others);
	reader =
		csv_reader_open(request, window_open(sheet_source(sheet), &utf8_encoding), FORMAT_XLSX);
	if (others != NIL)
		reader_notice(
			reader, psprintf("read the sheet \"%s\", and not %s", sheet->name, list_names(others)));
	return reader;
}
