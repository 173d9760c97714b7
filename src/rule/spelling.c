/* Keeping the stage's text in its source's format. */
#include "postgres.h"

#include "utils/builtins.h"

#include "catalog/binding.h"
#include "catalog/provenance.h"
#include "ledger/place.h"
#include "pg/citus.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "rule/spelling.h"
#include "value/reader.h"

/* The part of a number by which it is recognized, whatever a rule has trimmed from round it. */
#define POINTED_DIGITS "'[0-9]+[.][0-9]+'"

struct Spelling
{
	const char *column;
	Reader reader;
	bool is_sqls; /* for sure, and it is to be a number */
};

struct SpellingWatch
{
	const Stage *stage;
	const ValueFormat *format;
	List *columns; /* their names */
	int64 last_row;
	Spool *before; /* each row's numbers with a point, and under the number 0 those of all rows */
};

/* The family of the column that a stage column fills. One that fills none may yet be a number. */
static Family
destination_of(const Binding *binding, const char *name)
{
	int field = desc_find(binding->fields, name);
	int column = field < 0 ? -1 : binding_column_of(binding, field);

	return column < 0 ? FAMILY_OTHER
	                  : type_family(TupleDescAttr(binding->columns, column)->atttypid);
}

/* Might text on its way there be read as a number? */
static bool
may_be_number(Family destination)
{
	return destination == FAMILY_OTHER || family_is_number(destination);
}

/* Refuses a number that SQL and the source read differently. */
static void
require_one_reading(const char *column, Span text, const ValueFormat *format)
{
	if (decimal_has_two_readings(text, format))
		ereport(
			ERROR, errcode(ERRCODE_DATA_EXCEPTION),
			errmsg("%s: the point in %s could be SQL's decimal point or the source's group_mark",
		           column, span_quote(text)),
			errhint("Assign a number and not text: x::numeric reads SQL's spelling, and "
		            "winnow.try_cast(x, NULL::numeric) the source's. In a procedure, write "
		            "replace(number::text, '.', ',')."));
}

/* Prepares for a column's values; see the header. A number is spelt by its conversion. */
Spelling *
spelling_create(const Rule *rule, Form_pg_attribute from, Form_pg_attribute to)
{
	const ValueFormat *format = value_format(rule->source->options);
	Spelling *spelling;
	Provenance provenance;
	Family destination;

	if (format->decimal_mark == '.' || type_family(to->atttypid) != FAMILY_STRING ||
	    family_is_number(type_family(from->atttypid)))
		return NULL;
	provenance = view_provenance(rule->source, rule_view(rule), NameStr(from->attname));
	if (provenance < PROVENANCE_MIXED)
		return NULL;
	destination =
		destination_of(binding_create(rule->source, AccessShareLock), NameStr(to->attname));
	if (!may_be_number(destination))
		return NULL;
	spelling = palloc(sizeof(Spelling));
	spelling->column = pstrdup(NameStr(to->attname));
	spelling->is_sqls = provenance == PROVENANCE_SERVER && family_is_number(destination);
	reader_init(&spelling->reader, from->atttypid, format);
	return spelling;
}

/* A value that is not null, as the source would spell it. Raises if that cannot be known. */
Datum
spelling_apply(Spelling *spelling, Datum value)
{
	Span text = reader_text(&spelling->reader, value);

	if (!spelling->is_sqls)
	{
		require_one_reading(spelling->column, text, spelling->reader.format);
		return value;
	}
	text = json_with_decimal_comma(text);
	return PointerGetDatum(cstring_to_text_with_len(text.data, text.length));
}

/* The names of the stage's columns of text. */
static List *
text_columns(const Stage *stage)
{
	List *names = NIL;

	for (int i = 0; i < stage->columns->natts; i++)
		if (type_family(TupleDescAttr(stage->columns, i)->atttypid) == FAMILY_STRING)
			names = lappend(names, pstrdup(desc_name(stage->columns, i)));
	return names;
}

/* Does a generated rule fill a stage column with text whose provenance is not known? */
static bool
writes_unknown(const Rule *rule, const RuleShape *shape, const char *column)
{
	for (int i = 0; i < list_length(shape->written); i++)
		if (strcmp(desc_name(shape->table_columns, list_nth_int(shape->written, i)), column) == 0)
			return view_provenance(
					   rule->source, shape->view,
					   desc_name(shape->view_columns, list_nth_int(shape->written_from, i))) ==
			       PROVENANCE_UNKNOWN;
	return false;
}

/* The stage columns in which a rule could leave a number with two readings, unseen. */
static List *
watched_columns(const Stage *stage, const Rule *rule, bool generated)
{
	const RuleShape *shape;
	const Binding *binding = NULL;
	List *watched = NIL;
	ListCell *cell;

	if (!format_groups_by_points(value_format(rule->source->options)))
		return NIL;
	shape = generated ? rule_shape(rule) : NULL;
	foreach (cell, text_columns(stage))
	{
		if (shape != NULL && !writes_unknown(rule, shape, lfirst(cell)))
			continue;
		binding = binding ? binding : binding_create(rule->source, AccessShareLock);
		if (may_be_number(destination_of(binding, lfirst(cell))))
			watched = lappend(watched, lfirst(cell));
	}
	return watched;
}

/* Why a generated rule must be a barrier, or NULL. */
const char *
spelling_barrier(const Stage *stage, const Rule *rule)
{
	view_require_format(rule->source, rule_view(rule));
	if (format_misreads_dates(value_format(rule->source->options)))
		return "DateStyle writes dates in another order than the source's date_order";
	if (watched_columns(stage, rule, true) != NIL)
		return "it may write a point, which is the source's group_mark";
	return NULL;
}

/* Notes the numbers that the stage has before a barrier, which is to write dates year first. */
SpellingWatch *
spelling_watch(const Stage *stage, const Rule *rule, bool generated)
{
	const ValueFormat *format = value_format(rule->source->options);
	List *columns = watched_columns(stage, rule, generated);
	SpellingWatch *watch;

	if (generated)
		view_require_format(rule->source, rule_view(rule));
	if (format_misreads_dates(format))
		setting_pin("DateStyle", "ISO");
	if (columns == NIL)
		return NULL;
	watch = palloc(sizeof(SpellingWatch));
	*watch = (SpellingWatch){stage, format, columns, stage->last_row, NULL};
	watch->before =
		sql_spool("winnow_spelt",
	              psprintf("SELECT pg_catalog.unnest(ARRAY[_row, 0]) AS _row, f.found[1] AS digits "
	                       "FROM %s AS s, pg_catalog.regexp_matches(pg_catalog.concat_ws(' ', %s) "
	                       "COLLATE pg_catalog.\"C\", " POINTED_DIGITS ", 'g') AS f (found)",
	                       citus_fetched(stage->relid), identifiers_join(text_columns(stage))),
	              NIL);
	return watch;
}

/* Checks a row's number, and a column's name and text. */
static void
verify_text(TupleTableSlot *row, void *arg)
{
	const SpellingWatch *watch = arg;
	char *column = TextDatumGetCString(row->tts_values[1]);
	char *spelt = TextDatumGetCString(row->tts_values[2]);

	current_place.row = DatumGetInt64(row->tts_values[0]);
	require_one_reading(column, span_of(spelt), watch->format);
	current_place.row = 0;
	pfree(column);
	pfree(spelt);
}

/* Raises if the barrier made a number with two readings. A new row may take one from any other. */
void
spelling_verify(SpellingWatch *watch)
{
	List *values = NIL;
	ListCell *cell;

	if (watch == NULL)
		return;
	foreach (cell, watch->columns)
		values = lappend(values, psprintf("(%s, s.%s::pg_catalog.text COLLATE pg_catalog.\"C\")",
		                                  quote_literal_cstr(lfirst(cell)),
		                                  quote_identifier(lfirst(cell))));
	sql_each(
		psprintf("SELECT s._row, v.* FROM %s AS s, LATERAL (VALUES %s) AS v (name, spelt) "
	             "WHERE v.spelt OPERATOR(pg_catalog.~~) '%%.___%%' AND NOT EXISTS "
	             "(SELECT FROM winnow_spelt AS b WHERE b._row OPERATOR(pg_catalog.=) "
	             "CASE WHEN s._row OPERATOR(pg_catalog.>) " INT64_FORMAT " THEN 0 ELSE s._row END "
	             "AND b.digits OPERATOR(pg_catalog.=) pg_catalog.substring(v.spelt, " POINTED_DIGITS
	             "))",
	             citus_fetched(watch->stage->relid), strings_join(values, ", "), watch->last_row),
		list_make1(watch->before), verify_text, watch);
	spool_free(watch->before);
}
