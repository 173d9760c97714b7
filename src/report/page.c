/* winnow.report: one page, with no script and nothing to fetch, for someone who reads no SQL. */
#include "postgres.h"

#include "utils/builtins.h"

#include "pg/args.h"
#include "pg/relation.h"
#include "report/page.h"
#include "report/report.h"

/* A part of the page that is one table. It is left out if that is empty. */
typedef struct Section
{
	const char *function;
	const char *title;
	const char *lead;
	const char *view; /* that has all of it */
} Section;

static const Section sections[] = {
	{"targets", "Table by table", "Those that need attention come first.", "winnow.runs"},
	{"unreached", "Tables that were not reached",
     "The run ended before it got to these, so they are in none of the counts.", "winnow.log"},
	{"changes", "Changes to the tables",
     "Inserted, updated and removed rows, whichever step did it.", "winnow.inputs"},
	{"totals", "Control totals",
     "Amounts summed exactly, by what became of their rows. Each line adds up from left to right.",
     "winnow.control_totals"},
	{"matches", "Merged rows",
     "Each of these is the same thing as another row, and only filled that row's blanks.",
     "winnow.matches"},
	{"causes", "Root causes", "Other rows wait only for these. Fix one, and they load with it.",
     "winnow.rejects"},
	{"reasons", "Rejected rows, by reason",
     "These rows did not load. Each is kept with its reasons, and is counted here under the first.",
     "winnow.reasons"},
	{"standing", "Where those rejects stand now", NULL, "winnow.rejects"},
	{"warnings", "Warnings", "A warning does not keep its row from loading.", "winnow.reasons"},
	{"files", "Files that did not load", "Their rows are in none of the counts.", "winnow.batches"},
	{"events", "Steps of the interface", NULL, "winnow.event_runs"},
	{"gates", "Validations", "Tests of the data as a whole.", "winnow.gates"},
	{"rules", "Rules", "What was done to the rows, in order.", "winnow.steps"},
	{"samples", "Audit samples",
     "Rows drawn at random, but repeatably, for people to inspect. Marked rows come first.",
     "winnow.audit_results"},
	{"corrections", "Fixes and write-offs", "What people decided about rejected rows.",
     "winnow.corrections"},
	{"trend", "Earlier runs", "The bar compares their rejected rows.", "winnow.runs"}};

/* Writes a section. */
static void
write_section(const Report *page, const Section *section)
{
	const SqlResult *rows = page_query(page, section->function);

	if (rows->nrows == 0)
		return;
	appendStringInfo(page->out, "<section id=\"%s\"><h2>%s</h2>\n", section->function,
	                 section->title);
	if (section->lead != NULL)
		appendStringInfo(page->out, "<p class=\"lead\">%s</p>\n", section->lead);
	html_table(page->out, rows, section->view);
	appendStringInfoString(page->out, "</section>\n");
}

/* One of the run's texts as HTML. */
static char *
run_text(const Report *page, const char *column)
{
	return html_text(sql_text(page->run, 0, column));
}

/* Writes the head and the title. */
static void
write_top(const Report *page)
{
	appendStringInfo(
		page->out,
		"<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<title>%1$s: reconciliation of run %2$s</title>\n<style>%3$s</style></head><body><main>\n"
		"<header><p class=\"over\">Reconciliation report &middot; run %2$s &middot; %4$s</p>"
		"<h1>%1$s</h1><p class=\"lead\">%5$s</p></header>\n",
		run_text(page, "scope"), run_text(page, "run_id"),
		sql_text(store_run("SELECT winnow._page_style() AS css", NULL), 0, "css"),
		run_text(page, "started"), run_text(page, "description"));
}

/* Writes a term of the cover block, if it has a value. */
static void
write_term(const Report *page, const char *term, const char *html)
{
	if (*html != '\0')
		appendStringInfo(page->out, "<dt>%s</dt><dd>%s</dd>\n", term, html);
}

/* Writes the cover block: what exactly is being signed, and by whom. */
static void
write_cover(const Report *page)
{
	const SqlResult *inputs = page_query(page, "inputs");
	const char *accepted = run_text(page, "accepted");

	appendStringInfoString(page->out, "<section id=\"cover\"><h2>For the record</h2><dl>\n");
	write_term(page, "Run",
	           psprintf("%s of %s, %s", run_text(page, "run_id"), run_text(page, "scope"),
	                    run_text(page, "status")));
	write_term(page, "Database", run_text(page, "database"));
	write_term(page, "Started", run_text(page, "started"));
	if (!sql_is_null(page->run, 0, "duration"))
		write_term(page, "Took", html_duration(sql_seconds(page->run, 0, "duration")));
	write_term(page, "Run by", run_text(page, "started_by"));
	write_term(page, "Accepted by", *accepted != '\0' ? accepted : "No acceptance is on record");
	write_term(page, "Declined by", run_text(page, "declined"));
	if (!sql_is_null(page->run, 0, "definitions"))
		write_term(page, "Definitions",
		           psprintf("<code>SHA-256 %s</code>", run_text(page, "definitions")));
	appendStringInfoString(page->out, "</dl>\n");
	if (inputs->nrows > 0)
		html_table(page->out, inputs, "winnow.checksums");
	appendStringInfoString(page->out, "<div class=\"sign\"><span>Name</span><span>Signature</span>"
	                                  "<span>Date</span></div></section>\n");
}

/* winnow.report */
SQL_FUNCTION(winnow_report)
{
	Report page = {.out = makeStringInfo()};
	SavedUserContext saved_user = user_context_enter_path("pg_catalog, pg_temp");

	call_require(fcinfo, 0);
	setting_pin("jit", "off");
	page.run_id = arg_int(PG_GETARG_INT64(0));
	page.inputs = report_inputs(PG_GETARG_INT64(0));
	page.runs = report_runs(PG_GETARG_INT64(0));
	page.run = page_query(&page, "run");
	write_top(&page);
	page_verdict(&page);
	page_waterfalls(&page);
	page_feeds(&page);
	for (size_t i = 0; i < lengthof(sections); i++)
		write_section(&page, &sections[i]);
	write_cover(&page);
	appendStringInfoString(page.out, "<footer>Made by pg_winnow</footer></main></body></html>");
	user_context_leave(saved_user);
	PG_RETURN_TEXT_P(cstring_to_text_with_len(page.out->data, page.out->len));
}
