/* From the name of a table, target or source to a scope, and registering what is missing. */
#include "cli/scope.h"

#define DEFAULT_SOURCE "file"
#define MAX_NAMES_TRIED 50

/* The table that $1 names: as SQL reads it or, failing that, just as it is spelled. */
#define TABLE_OF_NAME                                                                                                   \
	"coalesce(CASE WHEN $1::text ~ '^(\"([^\"]|\"\")+\"|[^\".[:space:]]+)([.](\"([^\"]|\"\")+\"|[^\".[:space:]]+))?$' " \
	"THEN to_regclass($1) END, to_regclass(quote_ident($1)))"

/* The target that a name means, or the table that has none yet. Each view is planned only once. */
static PGresult *
look_up(const char *name)
{
	return query(
		format(
			"WITH targets AS MATERIALIZED (SELECT name, relation FROM winnow.targets) "
			"SELECT t.tab::text AS tab, "
			"min(name) FILTER (WHERE name = split_part($1, '.', 1) AND (relation IS NOT NULL OR t.tab IS NULL) "
			"  AND (name = $1 OR t.tab IS NULL OR %s)) AS named, "
			"min(relation::text) FILTER (WHERE name = $1) AS named_table, "
			"min(name) FILTER (WHERE relation = t.tab) AS target, "
			"count(*) FILTER (WHERE relation = t.tab) AS targets "
			"FROM (SELECT %s AS tab OFFSET 0) AS t LEFT JOIN targets ON true GROUP BY t.tab",
			strchr(name, '.') ? "$1 IN (SELECT target || '.' || name FROM winnow.sources)"
							  : "false",
			TABLE_OF_NAME),
		PARAMS(name));
}

const char *
scope_table(const char *name)
{
	return query_value("SELECT " TABLE_OF_NAME "::text", PARAMS(name));
}

/* The one target of the table that was looked up, or NULL. */
static const char *
target_of_table(const PGresult *found)
{
	if (result_number(found, 0, "targets") > 1)
		fail(EXIT_USAGE, format("table %s has several targets", result_text(found, 0, "tab")),
		     format("Name one of them, like %s.", result_text(found, 0, "target")));
	return result_text(found, 0, "target");
}

/* The scope that a name means, or NULL. */
static const char *
scope_find(const char *name)
{
	const PGresult *found = look_up(name);

	if (result_text(found, 0, "named") != NULL ||
	    query_value(
			"SELECT 1 FROM winnow.areas WHERE name = $1 UNION ALL SELECT 1 FROM winnow.interfaces WHERE name = $1",
			PARAMS(name)) != NULL)
		return name;
	return target_of_table(found);
}

/* A name's scope. What is unknown here is left for the server to check. */
const char *
scope_resolve(const char *name)
{
	const char *scope = name ? scope_find(name) : NULL;

	return scope ? scope : name;
}

/* A name's scope, which must exist. */
const char *
scope_require(const char *name)
{
	const char *scope = name ? scope_find(name) : NULL;

	if (name != NULL &&
	    (scope == NULL ||
	     (strchr(scope, '.') != NULL &&
	      !query_value("SELECT 1 FROM winnow.sources WHERE target || '.' || name = $1",
	                   PARAMS(scope)))))
		fail(EXIT_FAILED, format("you have no area, target or source \"%s\"", name),
		     "\"winnow status\" lists your targets.");
	return scope;
}

/* Registers a table under a name like its own. Another role's names cannot be seen, only met. */
static const char *
register_target(const char *table)
{
	const char *stem = query_value(
		"SELECT coalesce(nullif(left(btrim(regexp_replace(lower(relname::text COLLATE \"C\"), "
		"'[^a-z0-9_]+', '_', 'g'), '_'), 30), ''), 'target') FROM pg_class WHERE oid = $1::regclass",
		PARAMS(table));

	for (int n = 1;; n++)
	{
		const char *name = n == 1 ? stem : format("%s_%d", stem, n);
		PGresult *added;

		if (query_value("SELECT 1 FROM winnow.targets WHERE name = $1", PARAMS(name)) != NULL)
			continue;
		execute("SAVEPOINT registering", NO_PARAMS);
		added = query_or_error("SELECT winnow.add_target($1, $2)", PARAMS(name, table), NULL);
		if (n >= MAX_NAMES_TRIED ||
		    !(result_has_state(added, "42501") || result_has_state(added, "42710")))
		{
			result_require(added);
			return name;
		}
		execute("ROLLBACK TO registering", NO_PARAMS);
	}
}

/* The target to load. */
static const char *
choose_target(const char *name)
{
	const PGresult *found = look_up(name);
	const char *table = result_text(found, 0, "tab");
	const char *named = result_text(found, 0, "named");
	const char *named_table = result_text(found, 0, "named_table");

	if (table != NULL && named_table != NULL && strcmp(table, named_table) != 0)
		fail(EXIT_USAGE,
		     format("\"%s\" is a table, and also a target that loads %s", name, named_table),
		     "Write the table that you mean with its schema.");
	if (named != NULL)
		return named;
	if (table == NULL)
		fail(
			EXIT_FAILED, format("there is no table or target \"%s\"", name),
			"Add --create to make it from the file, or create it with the types and constraints that the rows must meet.");
	if (target_of_table(found) != NULL)
		return target_of_table(found);
	return register_target(table);
}

/* The target's source for files, or NULL. */
static const char *
choose_source(const char *target)
{
	const PGresult *sources =
		query("SELECT name FROM winnow.sources WHERE target = $1 AND origin IS NULL "
	          "ORDER BY name <> $2, name",
	          PARAMS(target, DEFAULT_SOURCE));
	const char *first = PQntuples(sources) > 0 ? result_text(sources, 0, "name") : NULL;

	if (first != NULL && PQntuples(sources) > 1 && strcmp(first, DEFAULT_SOURCE) != 0)
		fail(EXIT_USAGE, format("target \"%s\" has several sources that take files", target),
		     format("Name one, like --source %s.", first));
	return first;
}

/*
 * Finds or registers the target and the source. Someone is there to see a bad file, so none blocks.
 */
Destination
destination_of(const char *table, const char *source)
{
	Destination to = {.target = choose_target(table), .source = source};
	size_t length = strlen(to.target);

	if (to.source == NULL && strncmp(table, to.target, length) == 0 && table[length] == '.')
		to.source =
			query_value("SELECT name FROM winnow.sources WHERE target || '.' || name = $1 "
		                "UNION ALL SELECT split_part($1, '.', 2) WHERE " TABLE_OF_NAME " IS NULL",
		                PARAMS(table));
	if (to.source != NULL || (to.source = choose_source(to.target)) == NULL)
	{
		to.source = to.source ? to.source : DEFAULT_SOURCE;
		to.is_new = !query_value("SELECT 1 FROM winnow.sources WHERE (target, name) = ($1, $2)",
		                         PARAMS(to.target, to.source));
	}
	to.scope = format("%s.%s", to.target, to.source);
	if (to.is_new)
		execute("SELECT winnow.add_source($1, $2, on_cancel => 'continue', "
		        "description => 'Registered by winnow load')",
		        PARAMS(to.target, to.source));
	return to;
}
