/*
 * Which of an area's targets may run at once. Two may not if their priorities differ, if a foreign
 * key joins their tables, or if anything that one of them runs names a table that the other may
 * write. Names are followed through views, functions and triggers; a chance likeness only costs
 * time.
 */
#include "postgres.h"

#include "pg/text.h"
#include "worker/worker.h"

typedef struct Footprint
{
	Target *target;
	Oid relid;
	const char *priority;
	List *named;   /* the tables that it may read or write, without their schemas */
	List *written; /* those of them that it may write */
	int wave;
} Footprint;

/* The names in the column text. */
#define WORDS                                                                                      \
	"LATERAL (SELECT coalesce(replace(m[1], '\"\"', '\"'), lower(m[2]))::name COLLATE \"C\" "      \
	"FROM regexp_matches(text, '\"((?:[^\"]|\"\")+)\"|([[:alnum:]_$]+)', 'g') AS m) AS w"

/*
 * It writes its own table, its stages, those that it moves rows to, the children of all these, and
 * whatever a routine names after a word like INSERT.
 */
static const char *const footprint_query =
	"WITH RECURSIVE seed (text, is_written) AS ("
	"    SELECT relation, true FROM winnow._target WHERE name = $1 "
	"    UNION SELECT stage, true FROM winnow._source WHERE target = $1 "
	"    UNION SELECT move_to, true FROM winnow._rule WHERE target = $1 "
	"    UNION SELECT origin, false FROM winnow._source WHERE target = $1 "
	"    UNION SELECT concat_ws(' ', view, procedure), false FROM winnow._rule WHERE target = $1 "
	"    UNION SELECT concat_ws(' ', value, filter), false FROM winnow._check WHERE target = $1 "
	"    UNION SELECT format('sr_%s_%s_push_sel', target, name), false FROM winnow._source WHERE target = $1 "
	"    UNION SELECT object, false FROM winnow._validation WHERE scope = $1), "
	"word (word, is_written) AS (SELECT w.*, is_written FROM seed, " WORDS
	"    UNION SELECT w.*, definition.is_written FROM word, LATERAL ("
	"        SELECT pg_get_ruledef(r.oid), is_written FROM pg_class AS c JOIN pg_rewrite AS r ON ev_class = c.oid "
	"        WHERE relname = word AND c.oid >= 16384 AND relnamespace <> 'winnow'::regnamespace "
	"        UNION ALL SELECT tgfoid::regproc::text, false FROM pg_class AS c JOIN pg_trigger ON tgrelid = c.oid "
	"        WHERE relname = word AND NOT tgisinternal "
	"        UNION ALL SELECT inhrelid::regclass::text, is_written FROM pg_class AS c "
	"        JOIN pg_inherits ON inhparent = c.oid WHERE relname = word "
	"        UNION ALL SELECT part.* FROM pg_proc, coalesce(pg_get_function_sqlbody(oid), prosrc) AS body, LATERAL ("
	"            SELECT body, false UNION ALL SELECT m[1], true FROM regexp_matches(body, "
	"            '\\m(?:(?:insert|merge)\\s+into|update|delete\\s+from|truncate(?:\\s+table)?)(?:\\s+only)?\\s+"
	"((?:\"[^\"]*\"|[[:alnum:]_$.]|\\s*,\\s*)+)', 'gi') AS m) AS part "
	"        WHERE proname = word AND oid >= 16384 AND pronamespace <> 'winnow'::regnamespace"
	"    ) AS definition (text, is_written), " WORDS ") "
	"SELECT array_agg(word::text) AS named, array_agg(word::text) FILTER (WHERE is_written) AS written, "
	"       (SELECT priority FROM winnow._target WHERE name = $1) "
	"FROM word WHERE EXISTS (SELECT FROM pg_class WHERE relname = word)";

/* What a target's run touches. */
static Footprint *
footprint_of(Target *target)
{
	Footprint *footprint = palloc(sizeof(Footprint));
	SavedUserContext saved_user = user_context_enter_path(NULL);
	SqlResult *row;

	/* The planner takes the recursion for large enough to compile. */
	setting_pin("jit", "off");
	row = store_run(footprint_query, ARGS(arg_text(target->name)));
	user_context_leave(saved_user);
	*footprint = (Footprint){target,
	                         target_find_relation(target),
	                         sql_is_null(row, 0, "priority") ? "" : sql_text(row, 0, "priority"),
	                         sql_list(row, 0, "named"),
	                         sql_list(row, 0, "written"),
	                         0};
	return footprint;
}

/* Might one target's run see what another's writes? */
static bool
sees(const Footprint *reader, const Footprint *writer)
{
	ListCell *cell;

	foreach (cell, writer->written)
		if (strings_find(reader->named, lfirst(cell)) >= 0)
			return true;
	return target_reads_from(reader->target, writer->target) ||
	       (OidIsValid(reader->relid) && table_references(reader->relid, writer->relid));
}

/* Puts each target in the wave after the last one that it must follow. */
List *
area_waves(const Scope *area)
{
	List *earlier = NIL;
	List *waves = NIL;
	ListCell *target;
	ListCell *cell;

	foreach (target, area_targets(area))
	{
		Footprint *this = footprint_of(lfirst(target));
		ListCell *wave;

		foreach (cell, earlier)
		{
			const Footprint *other = lfirst(cell);

			if (strcmp(this->priority, other->priority) != 0 || sees(this, other) ||
			    sees(other, this))
				this->wave = Max(this->wave, other->wave + 1);
		}
		if (this->wave == list_length(waves))
			waves = lappend(waves, NIL);
		wave = list_nth_cell(waves, this->wave);
		lfirst(wave) = lappend(lfirst(wave), this->target);
		earlier = lappend(earlier, this);
	}
	return waves;
}
