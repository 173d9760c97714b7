/* Registering audits. */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_class.h"
#include "common/string.h"
#include "utils/lsyscache.h"

#include "catalog/audit.h"
#include "catalog/generated.h"
#include "catalog/rule.h"
#include "pg/args.h"
#include "pg/relation.h"

#define VIEW_SUFFIX "_sel"
#define ONE_AUDIT "FROM winnow._audit WHERE (target, source, name) = ($1, $2, $3)"

/* The arguments of winnow.add_audit. */
enum
{
	ARG_SCOPE,
	ARG_NAME,
	ARG_VIEW,
	ARG_RULE,
	ARG_SAMPLE,
	ARG_SEED,
	ARG_DESCRIPTION
};

/* Reads the size of a sample. */
SampleSize
sample_parse(const char *sample)
{
	size_t digits = strspn(sample, "0123456789.");
	char *end;
	double amount = strtod(sample, &end);
	const char *unit = end + strspn(end, " ");

	if (pg_strcasecmp(sample, "sqrt") == 0)
		return (SampleSize){SAMPLE_SQRT, 0};
	if (pg_strcasecmp(sample, "all") == 0)
		return (SampleSize){SAMPLE_SHARE, 100};
	if (digits > 0 && end == sample + digits && *unit == '\0' && strchr(sample, '.') == NULL)
		return (SampleSize){SAMPLE_FIXED, amount};
	if (digits > 0 && end == sample + digits && strcmp(unit, "%") == 0 && amount <= 100)
		return (SampleSize){SAMPLE_SHARE, amount};
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("invalid sample \"%s\"", sample),
	        errhint("Give 'sqrt', 'all', a number of rows like '25', or a share like '5%%'."));
}

/* How many of some rows a sample has. It is rounded up, but not for a float's last digit. */
int64
sample_rows(SampleSize size, int64 rows)
{
	double all = (double) rows;
	double wanted = size.amount;

	if (size.kind == SAMPLE_SQRT)
		wanted = sqrt(all);
	else if (size.kind == SAMPLE_SHARE)
		wanted = all * size.amount / 100 * (1 - 1e-14);
	return (int64) ceil(Min(wanted, all));
}

/* How the names of a scope's audit views start. */
char *
audit_prefix(const Target *target, const Source *source)
{
	return source ? psprintf("sv_%s_%s_", target->name, source->name)
	              : psprintf("tv_%s_", target->name);
}

/* The name between a view's prefix and its suffix. */
char *
audit_name_in(const char *view, const Target *target, const Source *source)
{
	const char *prefix = audit_prefix(target, source);
	size_t around = strlen(prefix) + strlen(VIEW_SUFFIX);

	if (strlen(view) <= around || strncmp(view, prefix, strlen(prefix)) != 0 ||
	    !pg_str_endswith(view, VIEW_SUFFIX))
		return NULL;
	return pnstrdup(view + strlen(prefix), strlen(view) - around);
}

/* What messages call an audit. */
static char *
audit_label(const Audit *audit)
{
	return psprintf("audit \"%s\" of %s \"%s\"", audit->name, audit->source ? "source" : "target",
	                audit->source ? audit->source->scope : audit->target->name);
}

/* The audits of a source, or of the target itself, by name. */
List *
audits_get(const Target *target, const Source *source)
{
	SqlResult *rows = store_run("SELECT * FROM winnow._audit WHERE target = $1 AND source = $2 "
	                            "ORDER BY name COLLATE \"C\"",
	                            ARGS(arg_text(target->name), arg_rule_source(source)));
	List *audits = NIL;

	for (int i = 0; i < rows->nrows; i++)
	{
		Audit *audit = palloc(sizeof(Audit));

		*audit = (Audit){target,
		                 source,
		                 sql_text(rows, i, "name"),
		                 sql_text(rows, i, "view"),
		                 sql_text(rows, i, "rule"),
		                 sql_text(rows, i, "sample"),
		                 (int32) sql_int(rows, i, "seed"),
		                 sql_text(rows, i, "description"),
		                 sql_text(rows, i, "search_path")};
		audits = lappend(audits, audit);
	}
	return audits;
}

/* An audit's view. */
Oid
audit_view(const Audit *audit)
{
	Oid view = relation_require(audit->view, AccessShareLock,
	                            psprintf("the view of %s", audit_label(audit)));

	if (get_rel_relkind(view) != RELKIND_VIEW)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("%s is not a view", audit->view));
	owner_require(relation_owner(view), audit->target->scope->owner, audit->view);
	return view;
}

/* Settles an audit's view: one with its conventional name will do, and a rule's own is no news. */
static void
settle_view(Audit *audit)
{
	const Rule *rule = audit->rule ? rule_get(audit->target, audit->source, audit->rule) : NULL;
	char *name =
		psprintf("%s%s" VIEW_SUFFIX, audit_prefix(audit->target, audit->source), audit->name);

	if (audit->view == NULL && strlen(name) < NAMEDATALEN &&
	    OidIsValid(relation_find(generated_name(audit->target, name), AccessShareLock)))
		audit->view = generated_name(audit->target, name);
	if (audit->view && rule && rule->view && strcmp(audit->view, rule->view) == 0)
		audit->view = NULL;
	if (audit->view != NULL &&
	    audit_name_in(get_rel_name(audit_view(audit)), audit->target, audit->source) == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
		        errmsg("the name %s does not follow the naming convention", audit->view),
		        errhint("Name it %s.", name));
	if (audit->view == NULL && rule != NULL && rule->source == NULL && rule->view == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("%s needs a view, because its rule has none", audit_label(audit)),
		        errhint("Name it %s.", name));
}

/* Registers an audit. */
Definition
audit_register(Audit *audit)
{
	name_validate("audit", audit->name);
	sample_parse(audit->sample);
	if (audit->source != NULL && audit->source->stage == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("source \"%s\" is a placeholder, and has nothing to audit",
		               audit->source->scope));
	settle_view(audit);
	return define("winnow._audit", audit_label(audit), 3,
	              FIELDS({"target", arg_text(audit->target->name)},
	                     {"source", arg_rule_source(audit->source)},
	                     {"name", arg_text(audit->name)}, {"view", arg_text(audit->view)},
	                     {"rule", arg_text(audit->rule)}, {"sample", arg_text(audit->sample)},
	                     {"seed", arg_int(audit->seed)},
	                     {"description", arg_text(audit->description)},
	                     {"search_path", arg_text(settings_current().search_path)}));
}

/* The audit that a call's first two arguments name, with its target locked. */
static Audit
named_audit(FunctionCallInfo fcinfo)
{
	Source *source;
	Target *target = target_of_scope(call_required_text(fcinfo, ARG_SCOPE), true, &source);

	return (Audit){target, source, .name = call_required_text(fcinfo, ARG_NAME)};
}

/* Runs a statement on one audit's row. */
static SqlResult *
run_on_audit(const char *sql, const Audit *audit)
{
	return store_run(sql, ARGS(arg_text(audit->target->name), arg_rule_source(audit->source),
	                           arg_text(audit->name)));
}

/* winnow.add_audit */
SQL_FUNCTION(winnow_add_audit)
{
	Audit audit = named_audit(fcinfo);

	audit.view = PG_ARGISNULL(ARG_VIEW) ? NULL : relation_qualified(PG_GETARG_OID(ARG_VIEW));
	audit.rule = call_text(fcinfo, ARG_RULE);
	audit.sample = PG_ARGISNULL(ARG_SAMPLE) ? "sqrt" : call_text(fcinfo, ARG_SAMPLE);
	audit.seed = PG_ARGISNULL(ARG_SEED) ? 0 : PG_GETARG_INT32(ARG_SEED);
	audit.description = call_text(fcinfo, ARG_DESCRIPTION);
	audit_register(&audit);
	PG_RETURN_VOID();
}

/* winnow.alter_audit */
SQL_FUNCTION(winnow_alter_audit)
{
	Audit audit = named_audit(fcinfo);

	return redefine(fcinfo, run_on_audit("SELECT * " ONE_AUDIT, &audit), audit_label(&audit),
	                winnow_add_audit);
}

/* winnow.drop_audit */
SQL_FUNCTION(winnow_drop_audit)
{
	Audit audit = named_audit(fcinfo);

	if (run_on_audit("DELETE " ONE_AUDIT, &audit)->processed == 0)
		report_missing(audit_label(&audit), call_bool(fcinfo, 2, false));
	PG_RETURN_VOID();
}
