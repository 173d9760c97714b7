/*
 * A header is read before any rule is compiled, and a procedure does not declare what it reads. So
 * a column counts as used if its name stands as a word anywhere in its target's definitions.
 */
#include "postgres.h"

#include "pg/sql.h"
#include "pg/text.h"
#include "source/column_use.h"

static const char mention_query[] =
	"WITH definitions (fields) AS ("
	"  SELECT to_jsonb(t) FROM winnow._target AS t WHERE name = $1 "
	"  UNION ALL SELECT to_jsonb(s) - '{columns,options,fed_fields,fed_columns,known_unused,layout}'::text[] "
	"    FROM winnow._source AS s WHERE (target, name) = ($1, $2) "
	"  UNION ALL SELECT to_jsonb(m) FROM winnow._mapping AS m "
	"    WHERE (target, source) = ($1, $2) AND (expression IS NOT NULL OR value_map IS NOT NULL) "
	"  UNION ALL SELECT to_jsonb(c) FROM winnow._check AS c WHERE target = $1 "
	"  UNION ALL SELECT jsonb_build_object('view', pg_get_viewdef(winnow._relation(view)), 'body', "
	"      (SELECT string_agg(pg_get_functiondef(oid), ' ') FROM pg_proc WHERE prokind IN ('f', 'p') "
	"       AND proname = (SELECT p[cardinality(p)] FROM parse_ident(r.procedure, false) AS p)::name)) "
	"    FROM winnow._rule AS r WHERE target = $1 AND source IN ($2, '')) "
	"SELECT FROM definitions, jsonb_each_text(fields - '{target,source,name,status,kind,severity,"
	"description,comment,search_path,date_style,time_zone}'::text[]) "
	"WHERE lower(value) ~ ('(^|\\W)' || regexp_replace(lower($3), '[\\W_]+', '[\\\\W_]*', 'g') || '(\\W|$)') "
	"LIMIT 1";

bool
column_is_used(const FileRequest *request, const char *name)
{
	const Source *source = request->source;

	if (strings_find(names_fold(request->likely), name_fold(name)) >= 0)
		return true;
	return source != NULL && store_run(mention_query, ARGS(arg_text(source->target->name),
	                                                       arg_text(source->name), arg_text(name)))
	                                 ->nrows > 0;
}
