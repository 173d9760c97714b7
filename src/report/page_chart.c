/* The charts, drawn with boxes so that they fit any width and need no script. */
#include "postgres.h"

#include "report/page.h"

/* With more targets than this, their own charts are folded away. */
#define CHARTS_UNFOLDED 4

/* The end of the lines that belong to the same chart as a line. */
static int
chart_end(const SqlResult *lines, int first)
{
	int end = first;

	while (end < lines->nrows &&
	       strcmp(sql_text(lines, end, "chart"), sql_text(lines, first, "chart")) == 0)
		end++;
	return end;
}

/* Writes a chart. Each bar spans the balance before and after its line. */
static void
write_chart(StringInfo out, const SqlResult *lines, int first, int end, bool titled)
{
	int64 balance = 0;
	int64 highest = 1;

	for (int i = first; i < end; i++)
	{
		balance += sql_int(lines, i, "rows");
		highest = Max(highest, balance);
	}
	appendStringInfoString(out, "<figure>");
	if (titled)
		appendStringInfo(out, "<figcaption>%s <small>%s</small></figcaption>",
		                 html_text(sql_text(lines, first, "chart")),
		                 html_text(sql_text(lines, first, "about")));
	balance = 0;
	for (int i = first; i < end; i++)
	{
		int64 rows = sql_int(lines, i, "rows");
		int64 low = Max(Min(balance, balance + rows), 0);
		int64 high = Max(Max(balance, balance + rows), 0);
		bool is_step = i > first && i < end - 1;

		appendStringInfo(
			out,
			"<div class=\"step %s\"><span>%s<small>%s</small></span><span class=\"track\">"
			"<span style=\"right:%.2f%%;width:%.2f%%\"%s></span></span><b>%s%s</b></div>\n",
			html_text(sql_text(lines, i, "fate")), html_text(sql_text(lines, i, "label")),
			html_text(sql_text(lines, i, "remark")), 100 - 100.0 * (double) high / (double) highest,
			100.0 * (double) (high - low) / (double) highest, rows == 0 ? " hidden" : "",
			is_step && rows > 0 ? "+" : "", html_count(i == end - 1 ? -rows : rows));
		balance += rows;
	}
	appendStringInfoString(out, "</figure>\n");
}

/* Writes the run's chart and, if it had several targets, one for each. */
void
page_waterfalls(const Report *page)
{
	const SqlResult *lines = page_query(page, "waterfalls");
	int64 targets = page_count(page, "targets");
	int first = chart_end(lines, 0);

	if (targets == 0 || sql_bool(page->run, 0, "is_undo"))
		return;
	appendStringInfoString(page->out, "<section id=\"waterfall\"><h2>From read to loaded</h2>\n");
	if (targets > 1)
		write_chart(page->out, lines, 0, first, false);
	if (targets > CHARTS_UNFOLDED)
		appendStringInfo(page->out,
		                 "<details><summary>The same for each of the %s tables</summary>",
		                 html_count(targets));
	appendStringInfo(page->out, "<div class=\"%s\">", targets > 1 ? "charts" : "");
	for (; first < lines->nrows; first = chart_end(lines, first))
		write_chart(page->out, lines, first, chart_end(lines, first), targets > 1);
	appendStringInfo(page->out, "</div>%s</section>\n",
	                 targets > CHARTS_UNFOLDED ? "</details>" : "");
}

static const char *const feed_parts[] = {"inserted", "updated", "removed", "rejected"};

static int64
delivery_size(const SqlResult *lines, int line)
{
	int64 size = 0;

	for (size_t i = 0; i < lengthof(feed_parts); i++)
		size += sql_int(lines, line, feed_parts[i]);
	return size;
}

/*
 * Writes a delivery as a column of stacked boxes. One that is past the scale is squeezed, and fades
 * out.
 */
static void
write_delivery(StringInfo out, const SqlResult *lines, int line, int64 scale)
{
	int64 size = delivery_size(lines, line);

	appendStringInfo(out, "<div class=\"%s%s\" title=\"%s", size > scale ? "cut" : "",
	                 sql_is_null(lines, line, "unusual") ? "" : " odd",
	                 html_text(sql_text(lines, line, "label")));
	for (size_t i = 0; i < lengthof(feed_parts); i++)
		appendStringInfo(out, "%s " INT64_FORMAT " %s", i == 0 ? ":" : ",",
		                 sql_int(lines, line, feed_parts[i]), feed_parts[i]);
	appendStringInfoString(out, "\">");
	for (size_t i = 0; i < lengthof(feed_parts); i++)
		if (sql_int(lines, line, feed_parts[i]) > 0)
			appendStringInfo(
				out, "<span class=\"%s\" style=\"height:%.2f%%\"></span>", feed_parts[i],
				100.0 * (double) sql_int(lines, line, feed_parts[i]) / (double) Max(size, scale));
	appendStringInfoString(out, "</div>\n");
}

/*
 * Writes a target's deliveries. The first does not set the scale, as it may have filled the table.
 */
static void
write_feed(StringInfo out, const SqlResult *lines, int first, int end)
{
	int64 scale = 1;

	for (int i = first + 1; i < end; i++)
		scale = Max(scale, delivery_size(lines, i));
	appendStringInfo(
		out,
		"<h3>%s <small>the last %d deliveries; the top is %s</small></h3><div class=\"feed\">\n",
		html_text(sql_text(lines, first, "chart")), end - first,
		html_counted(scale, "row", "rows"));
	for (int i = first; i < end; i++)
		write_delivery(out, lines, i, scale);
	appendStringInfoString(out, "</div>\n");
	for (int i = first; i < end; i++)
		if (!sql_is_null(lines, i, "unusual"))
			appendStringInfo(out, "<p class=\"aside\">%s: %s.</p>\n",
			                 html_text(sql_text(lines, i, "label")),
			                 html_text(sql_text(lines, i, "unusual")));
}

void
page_feeds(const Report *page)
{
	const SqlResult *lines = page_query(page, "feed");

	if (lines->nrows == 0)
		return;
	appendStringInfoString(
		page->out, "<section id=\"feed\"><h2>Deliveries over time</h2><p class=\"lead legend\">");
	for (size_t i = 0; i < lengthof(feed_parts); i++)
		appendStringInfo(page->out, "<span class=\"%1$s\"></span>%1$s ", feed_parts[i]);
	appendStringInfoString(page->out, "</p>\n");
	for (int first = 0; first < lines->nrows; first = chart_end(lines, first))
		write_feed(page->out, lines, first, chart_end(lines, first));
	appendStringInfoString(page->out, "</section>\n");
}
