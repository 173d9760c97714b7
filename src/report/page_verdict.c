/* The top of the page: the verdict in a sentence, the main figures, and what needs a look. */
#include "postgres.h"

#include "ledger/record.h"
#include "pg/text.h"
#include "report/page.h"

/* A fate, and how a sentence tells it. */
typedef struct Telling
{
	const char *column;
	const char *words;
} Telling;

static const Telling fates[] = {{"loaded", "loaded"},
                                {"unchanged", "there already"},
                                {"deleted", "left out on purpose"},
                                {"moved", "set aside"},
                                {"merged", "merged into other rows"},
                                {"rejected", "rejected"},
                                {"unsaved", "not saved"}};

/* The fates that any rows had, like "5 were loaded, 2 set aside and 1 rejected". */
static char *
list_fates(const Report *page)
{
	List *parts = NIL;
	char *last;

	for (size_t i = 0; i < lengthof(fates); i++)
	{
		int64 count = page_count(page, fates[i].column);
		const char *verb = count == 1 ? "was " : "were ";

		if (sql_bool(page->run, 0, "rehearsal"))
			verb = "would be ";
		if (count != 0)
			parts = lappend(
				parts, psprintf("%s %s%s", html_count(count), parts ? "" : verb, fates[i].words));
	}
	if (list_length(parts) < 2)
		return strings_join(parts, "");
	last = llast(parts);
	return psprintf("%s and %s", strings_join(list_delete_last(parts), ", "), last);
}

/* The verdict on a run that came to its end. */
static char *
ended_sentence(const Report *page)
{
	int64 rows = page_count(page, "read") + page_count(page, "added");
	int64 files = page_count(page, "files_lost");
	const char *but =
		files > 0 ? psprintf(", but %s not load", html_counted(files, "file did", "files did"))
				  : "";

	if (rows == 0)
		return psprintf("There were no rows to account for%s.", but);
	if (rows == 1)
		return psprintf("The one row is accounted for%s: %s.", but, list_fates(page));
	return psprintf("All %s rows are accounted for%s: %s.", html_count(rows), but,
	                list_fates(page));
}

/* The verdict on a run that did not. */
static char *
broken_sentence(const Report *page, RunStatus status)
{
	const char *how =
		status == RUN_FAILED ? "failed" : psprintf("was %s", run_status_names[status]);
	int64 saved = page_count(page, "saved");

	if (saved == 0)
		return psprintf("This run %s, and loaded nothing.", how);
	return psprintf(
		"This run %s partway: %s loaded before that and stay%s, and nothing loaded after it.", how,
		html_counted(saved, "row was", "rows were"), saved == 1 ? "s" : "");
}

/* Writes the verdict. */
static void
write_sentence(const Report *page)
{
	RunStatus status = choice_find(sql_text(page->run, 0, "status"), run_status_names);
	bool has_rejects = page_count(page, "rejected") + page_count(page, "unsaved") +
	                       page_count(page, "files_lost") >
	                   0;
	const char *tone = has_rejects ? "warn" : "good";
	const char *label = has_rejects ? "Finished with rejects" : "Finished";
	const char *sentence = ended_sentence(page);

	if (status >= RUN_STOPPED)
	{
		tone = "bad";
		label = "Not finished";
		sentence = broken_sentence(page, status);
	}
	else if (status == RUN_WAITING || status <= RUN_RUNNING)
	{
		tone = "warn";
		label = status == RUN_WAITING ? "Waiting for a review" : "Still running";
		sentence = status == RUN_WAITING ? sentence
		                                 : "This run has not ended, so its figures may yet change.";
	}
	else if (status == RUN_SKIPPED)
		sentence = "This run had nothing to do.";
	else if (sql_bool(page->run, 0, "is_undo"))
		sentence = "This run took an earlier one back.";
	if (!sql_is_null(page->run, 0, "undone_by"))
	{
		tone = "bad";
		label = psprintf("Undone by run " INT64_FORMAT ": none of this is in the table now",
		                 page_count(page, "undone_by"));
	}
	appendStringInfo(
		page->out,
		"<section id=\"verdict\" class=\"%s\"><p class=\"over\">%s%s</p>"
		"<p class=\"sentence\">%s</p>",
		tone, label,
		sql_bool(page->run, 0, "rehearsal") ? " &middot; a rehearsal: nothing was saved" : "",
		sentence);
	if (page_count(page, "removed") > 0)
		appendStringInfo(page->out, "<p><a href=\"#changes\">%s removed or replaced.</a></p>",
		                 sql_bool(page->run, 0, "rehearsal")
		                     ? html_counted(page_count(page, "removed"), "existing row would be",
		                                    "existing rows would be")
		                     : html_counted(page_count(page, "removed"), "existing row was",
		                                    "existing rows were"));
	if (!sql_is_null(page->run, 0, "error"))
		appendStringInfo(page->out, "<p class=\"cause\"><b>Cause:</b> %s</p>",
		                 html_text(sql_text(page->run, 0, "error")));
	appendStringInfoString(page->out, "</section>\n");
}

/* Writes one of the main figures. */
static void
write_figure(const Report *page, const char *column, const char *label, const char *tone)
{
	int64 count = page_count(page, column);

	appendStringInfo(page->out, "<div id=\"%s\" class=\"%s\"><b>%s</b>%s</div>", column,
	                 count != 0 ? tone : "", html_count(count), label);
}

/* Writes what a careful reader would want pointed out. */
static void
write_notes(const Report *page)
{
	const SqlResult *notes = page_query(page, "notes");

	if (notes->nrows == 0)
		return;
	appendStringInfoString(page->out, "<section id=\"notes\"><h2>Points to check</h2><ul>\n");
	for (int i = 0; i < notes->nrows; i++)
		appendStringInfo(page->out, "<li><a href=\"#%s\">%s</a></li>\n",
		                 html_text(sql_text(notes, i, "section")),
		                 html_counted(sql_int(notes, i, "count"),
		                              html_text(sql_text(notes, i, "one")),
		                              html_text(sql_text(notes, i, "many"))));
	appendStringInfoString(page->out, "</ul></section>\n");
}

/* Writes the top of the page. */
void
page_verdict(const Report *page)
{
	write_sentence(page);
	appendStringInfoString(page->out, "<div class=\"figures\">");
	write_figure(page, "read", page_count(page, "read") == 1 ? "row read" : "rows read", "");
	write_figure(page, "loaded", sql_bool(page->run, 0, "rehearsal") ? "would load" : "loaded",
	             "good");
	write_figure(page, "rejected", "rejected", "warn");
	write_figure(page, "unexplained", "unexplained", "bad");
	appendStringInfoString(page->out, "</div>\n");
	write_notes(page);
}
