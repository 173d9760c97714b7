/*
 * Refusing a source's options that do not suit each other, its target or the sources that it reads.
 */
#include "postgres.h"

#include "catalog/generated.h"
#include "catalog/rule.h"
#include "catalog/source_options.h"
#include "catalog/stage.h"
#include "catalog/watermark.h"
#include "pg/expression.h"
#include "pg/remote.h"
#include "pg/subtransaction.h"
#include "pg/text.h"

static void
refuse(const Source *source, const char *problem, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("source \"%s\" %s", source->scope, problem), hint ? errhint("%s", hint) : 0);
}

/* A run reads it as the owner of both. */
static const Source *
source_of_same_owner(const Source *reader, const char *scope)
{
	const Source *other = source_get(scope);

	if (other->target->scope->owner != reader->target->scope->owner)
		refuse(reader, psprintf("cannot read source \"%s\", which has another owner", scope), NULL);
	return other;
}

void
source_require_keyed(const Source *reader, const char *scope)
{
	const Source *other = source_of_same_owner(reader, scope);

	if (other->key == NIL)
		refuse(other, "has no key, so key_of cannot name it",
		       "Name the fields of its old key with winnow.alter_source(..., key => ARRAY[...]).");
}

static void
require_from_source(const Source *source)
{
	if (source->origin != NULL)
		refuse(source, "takes either an origin or a from_source", NULL);
	for (const Source *parent = source; parent->from_source != NULL;)
	{
		parent = source_of_same_owner(source, parent->from_source);
		if (strcmp(parent->scope, source->scope) == 0)
			refuse(source, "would read its own rows through from_source", NULL);
	}
}

/* The other sources that read a source's keys or, if asked, its rows. */
static List *
readers_of(const Source *source, bool of_rows)
{
	return sql_list(
		store_run(
			"SELECT ARRAY(SELECT target || '.' || source FROM winnow._mapping WHERE key_of = $1 "
			"UNION SELECT target || '.' || name FROM winnow._source WHERE $2 AND from_source = $1 ORDER BY 1) AS scopes",
			ARGS(arg_text(source->scope), arg_bool(of_rows))),
		0, "scopes");
}

void
source_require_unread(const Source *source, bool target_goes)
{
	const char *own = psprintf("%s.", source->target->name);
	ListCell *cell;

	foreach (cell, readers_of(source, true))
		if (target_goes ? strncmp(lfirst(cell), own, strlen(own)) != 0
		                : strcmp(lfirst(cell), source->scope) != 0)
			ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			        errmsg("source \"%s\" is read by source \"%s\"", source->scope,
			               (char *) lfirst(cell)),
			        errhint("Remove its from_source or its key_of first."));
}

static void
require_key(const Source *source)
{
	List *readers = source->key == NIL ? readers_of(source, false) : NIL;

	if (readers != NIL)
		refuse(source,
		       psprintf("needs a key, for a key_of of source \"%s\"", (char *) linitial(readers)),
		       NULL);
	for (int i = 0; i < list_length(source->key); i++)
		if (strings_find(source->key, list_nth(source->key, i)) != i)
			refuse(source,
			       psprintf("has \"%s\" twice in its key", (char *) list_nth(source->key, i)),
			       NULL);
}

static bool
analyze_query(void *sql)
{
	generated_query_analyze(sql);
	return true;
}

/* Tries an expression in a clause. A name that is unknown may be a field that is mapped later. */
static void
require_expression(const Source *source, const char *option, const char *clause, const char *sql)
{
	const char *expression = expression_enclose(option, sql);
	ErrorData *error;

	if (source->stage == NULL)
		return;
	error =
		subtransaction_try(analyze_query, psprintf("SELECT FROM %s %s %s", source_push_view(source),
	                                               clause, expression));
	if (error != NULL && error->sqlerrcode != ERRCODE_UNDEFINED_COLUMN)
		ReThrowError(error);
}

void
source_require_options(const Source *source)
{
	require_key(source);
	if (source->from_source != NULL)
		require_from_source(source);
	if (source->latest_by != NULL)
		require_expression(source, "latest_by", "ORDER BY", source->latest_by);
	if (source->delete_when != NULL)
		require_expression(source, "delete_when", "WHERE", source->delete_when);
	if (source->overlap != NULL && source->watermark == NULL)
		refuse(source, "has an overlap but no watermark", NULL);
	if (source->watermark != NULL)
		watermark_column(source);
}

void
source_require_merge(const Source *source)
{
	const Target *target = source->target;
	const char *mode = mode_names[target->mode];

	if (mode_merges(target->mode))
		return;
	if (source->delete_when != NULL)
		refuse(source, psprintf("has a delete_when, which the mode %s does not take", mode),
		       "Use the mode merge.");
	if (target->history != NIL || target->on_remove != NULL)
		refuse(source,
		       psprintf("has a target with %s, which the mode %s would break",
		                target->history ? "a history" : "an on_remove", mode),
		       "Use the mode merge or sync.");
}

static void
require_mode(const Source *source, int nsources)
{
	const Target *target = source->target;
	const char *mode = mode_names[target->mode];

	if (target->mode == MODE_SYNC && nsources > 1 && source->origin == NULL)
		refuse(
			source, "has no origin, and the mode sync takes one source, or several origins",
			"A snapshot must be read whole. Send its files to one source, or use the mode merge.");
	source_require_merge(source);
	if (source->watermark != NULL && mode_takes_snapshots(target->mode))
		refuse(source, psprintf("has a watermark, but the mode %s needs all of its rows", mode),
		       "Use the mode merge.");
	if (source->overlap != NULL &&
	    (target->mode == MODE_APPEND ||
	     (source->key == NIL && !rule_target_has_key(target) &&
	      remote_unique_keys(target_relation(target, AccessShareLock)) == NIL)))
		refuse(
			source, "has an overlap, so the rows that it reads again must be matched by a key",
			"Use the mode insert or merge, and give the table a primary key or the target a key.");
}

void
source_require_mode(const Source *source)
{
	require_mode(source, list_length(target_sources(source->target)));
}

void
sources_require_mode(const Target *target)
{
	List *sources = target_sources(target);
	ListCell *cell;

	foreach (cell, sources)
		require_mode(lfirst(cell), list_length(sources));
}
