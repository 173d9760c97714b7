/* The objects that we make in users' schemas. */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "tcop/utility.h"
#include "utils/builtins.h"

#include "catalog/generated.h"
#include "pg/citus.h"
#include "pg/sql.h"
#include "pg/subtransaction.h"

/* Refuses a schema that the user may not create in, as is so of public by default. */
static char *
require_creatable(char *schema, const char *label)
{
	if (!sql_bool(sql_run("SELECT pg_catalog.has_schema_privilege($1, 'CREATE') AS may",
	                      ARGS(arg_text(schema))),
	              0, "may"))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for schema %s", schema),
			errdetail("The objects of %s would be created there.", label),
			errhint(
				"Put a schema of yours first in the search path, or have CREATE on this one granted."));
	return schema;
}

/* The first schema of the user's in the search path. */
char *
generated_schema(const char *label)
{
	ListCell *cell;

	foreach (cell, schemas_in_path())
		if (strcmp(lfirst(cell), "winnow") != 0 && strcmp(lfirst(cell), "pg_catalog") != 0)
			return require_creatable(lfirst(cell), label);
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_SCHEMA),
	        errmsg("no schema has been selected for the objects of %s", label),
	        errhint("Put a schema of yours in the search path."));
}

/* A name in the target's schema. The server would cut a long one, and two could become one. */
char *
generated_name(const Target *target, const char *name)
{
	if (strlen(name) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG),
		        errmsg("the name \"%s\" would be %zu bytes long, and the limit is %d", name,
		               strlen(name), NAMEDATALEN - 1),
		        errhint("Choose a shorter name for the target, the source or the rule."));
	return quote_qualified_identifier(target->schema, name);
}

/* Becomes the target's owner, keeping the caller's view of the search path. */
SavedUserContext
generated_enter(const Target *target)
{
	Settings settings = settings_current();
	SavedUserContext saved_user = user_context_enter(target->scope->owner, &settings);

	/* No "does not exist, skipping". */
	setting_pin("client_min_messages", "warning");
	return saved_user;
}

/* The statement that makes or replaces a view. */
ViewStmt *
generated_view_parse(const char *name, const char *query)
{
	List *parsed =
		raw_parser(psprintf("CREATE OR REPLACE VIEW %s AS %s", name, query), RAW_PARSE_DEFAULT);

	return castNode(ViewStmt, linitial_node(RawStmt, parsed)->stmt);
}

/* An error's position is in a statement that the user never saw. */
static void
hide_position(void *arg pg_attribute_unused())
{
	errposition(0);
}

/* Resolves the names in a query, and leaves the views that it reads as they are. */
Query *
generated_query_analyze(const char *sql)
{
	ErrorContextCallback context = {error_context_stack, hide_position, NULL};
	Query *query;

	error_context_stack = &context;
	query =
		parse_analyze_fixedparams(linitial(raw_parser(sql, RAW_PARSE_DEFAULT)), sql, NULL, 0, NULL);
	error_context_stack = context.previous;
	return query;
}

/* Runs CREATE OR REPLACE VIEW. */
static bool
define_view(void *statement)
{
	ErrorContextCallback context = {error_context_stack, hide_position, NULL};
	PlannedStmt *planned = makeNode(PlannedStmt);
	SavedUserContext saved_user = user_context_enter_path(NULL);

	citus_hush();
	planned->commandType = CMD_UTILITY;
	planned->utilityStmt = copyObjectImpl(statement);
	error_context_stack = &context;
	ProcessUtility(planned, "CREATE VIEW", false, PROCESS_UTILITY_QUERY, NULL, NULL, None_Receiver,
	               NULL);
	error_context_stack = context.previous;
	user_context_leave(saved_user);
	CommandCounterIncrement();
	return true;
}

/* Makes a view. It is replaced in place where the columns allow, so that views on it survive. */
void
generated_view_create(ViewStmt *statement)
{
	char *name = quote_qualified_identifier(statement->view->schemaname, statement->view->relname);
	bool existed = OidIsValid(RangeVarGetRelid(statement->view, NoLock, true));
	ErrorData *error = subtransaction_try(define_view, statement);

	if (error != NULL)
	{
		/* Citus will not have a view that its workers know come to read a local table. */
		bool is_citus = error->sqlerrcode == ERRCODE_FEATURE_NOT_SUPPORTED && citus_is_present();

		if (error->sqlerrcode == ERRCODE_UNDEFINED_FUNCTION &&
		    strstr(error->message, "text") != NULL && strchr(error->message, '(') == NULL)
			error->hint = pstrdup(
				"To compute with text, convert it first, as in winnow.try_cast(x, NULL::numeric).");
		if (!existed || (error->sqlerrcode != ERRCODE_INVALID_TABLE_DEFINITION && !is_citus))
			ReThrowError(error);
		sql_run(psprintf("DROP VIEW %s", name), NULL);
		define_view(statement);
	}
	if (!existed || error != NULL)
		generated_revoke("TABLE", name);
}

/* Takes back what a new TABLE or PROCEDURE was granted by default. */
void
generated_revoke(const char *kind, const char *name)
{
	SqlResult *grants = store_run(
		"SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role "
		"FROM (SELECT relacl, relowner FROM pg_class "
		"      WHERE oid = CASE $1 WHEN 'TABLE' THEN to_regclass($2) END "
		"      UNION ALL SELECT coalesce(proacl, acldefault('f', proowner)), proowner FROM pg_proc "
		"      WHERE oid = CASE $1 WHEN 'PROCEDURE' THEN to_regprocedure($2) END) AS o, "
		"aclexplode(relacl) WHERE grantee <> relowner",
		ARGS(arg_text(kind), arg_text(name)));

	for (int i = 0; i < grants->nrows; i++)
		sql_run(psprintf("REVOKE ALL ON %s %s FROM %s", kind, name, sql_text(grants, i, "role")),
		        NULL);
}

/* Runs a statement. */
static bool
run_statement(void *sql)
{
	sql_run(sql, NULL);
	return true;
}

/* Drops an object, unless something of the user's depends on it. */
void
generated_drop(const char *kind, const char *name)
{
	ErrorData *error =
		subtransaction_try(run_statement, psprintf("DROP %s IF EXISTS %s", kind, name));

	if (error == NULL)
		return;
	if (error->sqlerrcode != ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST)
		ReThrowError(error);
	ereport(WARNING, errmsg("keeping %s, because other objects depend on it", name),
	        errdetail_internal("%s", error->detail));
}
