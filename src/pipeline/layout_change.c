/* Logging that a source's deliveries have other columns than before. */
#include "postgres.h"

#include "catalog/read_options.h"
#include "ledger/log.h"
#include "pg/text.h"
#include "pipeline/layout_change.h"

#define MAX_SHOWN_BYTES 1000

/* A header's names match in any case and punctuation. */
static List *
names_missing(const List *names, const List *among)
{
	List *folded = names_fold(among);
	List *missing = NIL;
	ListCell *cell;

	foreach (cell, names)
		if (*(char *) lfirst(cell) != '\0' && strings_find(folded, name_fold(lfirst(cell))) < 0)
			missing = lappend(missing, lfirst(cell));
	return missing;
}

static char *
listed(const char *what, const List *names)
{
	return psprintf("%s \"%s\"", what,
	                text_shorten(strings_join(names, "\", \""), MAX_SHOWN_BYTES));
}

ErrorData *
layout_note(const Source *source, const List *names)
{
	const SqlArg *args =
		ARGS(arg_text(source->target->name), arg_text(source->name), arg_list(names));
	SqlResult *changed;
	List *before;
	List *changes = NIL;

	if (names == NIL)
		return NULL;
	changed = store_run(
		"UPDATE winnow._source AS s SET layout = $3 FROM winnow._source AS was "
		"WHERE (s.target, s.name, was.target, was.name) = ($1, $2, $1, $2) AND s.layout IS DISTINCT FROM $3 "
		"RETURNING coalesce(was.layout, CASE WHEN was.origin IS NULL THEN was.columns END) AS before",
		args);
	before = changed->nrows > 0 ? sql_list(changed, 0, "before") : NIL;
	if (before == NIL)
		return NULL;
	if (names_missing(names, before) != NIL)
		changes = lappend(changes, listed("has gained", names_missing(names, before)));
	if (names_missing(before, names) != NIL)
		changes = lappend(changes, listed("has lost", names_missing(before, names)));
	return changes == NIL ? NULL
	                      : message_create(ERRCODE_LAYOUT_CHANGED, "the layout of source \"%s\" %s",
	                                       source->scope, strings_join(changes, ", and "));
}
