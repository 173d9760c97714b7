/* Looking at the end of a file, once the reader has come near it. */
#include "postgres.h"

#include "source/csv_decode.h"
#include "source/csv_footer.h"
#include "source/csv_total.h"
#include "source/fault.h"

/* Notes are sought only so near the end. */
#define TAIL_BYTES 4096

/* Where the line before one starts. The text's start counts as a line's. */
static const char *
previous_line(const char *start, const char *line)
{
	line -= line > start && line[-1] == '\n';
	line -= line > start && line[-1] == '\r';
	while (line > start && line[-1] != '\n' && line[-1] != '\r')
		line--;
	return line;
}

/* Drops the last so many lines. Empty ones at the very end do not count. */
static void
cut_footer(FileReader *reader, CsvScanner *scanner, int count, bool is_at_first_row)
{
	Window *window = reader->window;
	const char *start = window->end;
	List *lines = NIL;

	while (start > window->at && isspace((unsigned char) start[-1]))
		start--;
	for (; count > 0 && start > window->at; count--)
		start = previous_line(window->at, start);
	if (count > 0 && !is_at_first_row)
		fault_raise((Fault){CODE_UNREADABLE, window->line,
		                    psprintf("the lines that the option skip_footer counts are longer than "
		                             "%d kB, or end a record",
		                             FOOTER_BYTES / 1024),
		                    NULL});
	for (int offset = (int) (start - window->at); csv_scan(scanner, window, offset);
	     offset += scanner->length)
		if (!csv_is_empty(scanner))
			lines = lappend(lines, csv_show(scanner, window));
	reader_skip(reader, "as a footer", lines);
	window_cut(window, start);
}

/*
 * Is the record just scanned a note? It is if it is too short for a row; or if an empty line sets
 * it apart, and it fills only its first field, as no row did.
 */
static bool
is_note(const FileReader *reader, const CsvScanner *scanner, const Header *header, bool is_apart)
{
	const ReadOptions *options = reader->request.options;

	if (scanner->nfields < header->named_width && !options->pads_short_rows)
		return true;
	return is_apart && !options->footer_is_given && header->named_width > 1 &&
	       !header->rows.has_lone_first && csv_is_blank_from(scanner, 1);
}

Footer
csv_find_footer(FileReader *reader, CsvScanner *scanner, const Header *header, int64 first_row)
{
	const ReadOptions *options = reader->request.options;
	Window *window = reader->window;
	Footer footer = {.last_row_line = window->line - 1};
	int64 line = window->line;
	bool has_rows = window_offset(window) > first_row;
	bool is_apart = false;

	if (options->skip_footer > 0)
		cut_footer(reader, scanner, options->skip_footer, !has_rows);
	for (int offset = 0; csv_scan(scanner, window, offset);
	     offset += scanner->length, line += scanner->lines)
	{
		bool is_near_end = window_length(window) - offset <= TAIL_BYTES;

		if (csv_is_empty(scanner))
		{
			is_apart = true;
			continue;
		}
		if (scanner->nfields >= header->named_width && csv_is_surely_row(scanner))
			footer.last_row_line = line;
		if (has_rows && is_near_end && is_note(reader, scanner, header, is_apart))
		{
			footer.notes_line = footer.notes_line > 0 ? footer.notes_line : line;
			footer.notes_lines = (int) (line + scanner->lines - footer.notes_line);
			continue;
		}
		footer.notes_line = 0;
		has_rows = true;
		is_apart = false;
	}
	if (options->skip_footer > 0)
		footer.notes_lines = (int) (line - footer.notes_line) + options->skip_footer;
	return footer;
}
