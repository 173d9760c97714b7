/* The naming convention. */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "common/string.h"
#include "regex/regex.h"
#include "utils/builtins.h"

#include "catalog/naming.h"
#include "pg/text.h"

#define MAX_PRIORITY_DIGITS 9

char *validation_filter;

const char *const rule_type_suffixes[] = {"upd", "ins", "del", "mov", "man", NULL};

/* How the names of a scope's rules start. */
char *
naming_rule_prefix(const Target *target, const Source *source)
{
	return source ? psprintf("sr_%s_%s_", target->name, source->name)
	              : psprintf("tr_%s_", target->name);
}

/* The name of a rule's procedure. */
char *
naming_procedure(const Rule *rule)
{
	return psprintf("%s%03d_%s_%s", naming_rule_prefix(rule->target, rule->source), rule->priority,
	                rule->name, rule_type_suffixes[rule->type]);
}

/* Splits <priority>_<name>_<suffix>. */
const char *
naming_split(const char *rest, NameParts *parts)
{
	size_t digits = strspn(rest, "0123456789");
	const char *last = strrchr(rest, '_');

	if (digits == 0 || digits > MAX_PRIORITY_DIGITS || rest[digits] != '_')
		return "it has no priority, such as 010, before its name";
	if (last <= rest + digits + 1)
		return "it lacks a name between its priority and its type";
	parts->priority = (int) strtol(rest, NULL, 10);
	parts->name = pnstrdup(rest + digits + 1, last - rest - digits - 1);
	parts->suffix = pstrdup(last + 1);
	return NULL;
}

/* Reads the priority, name and type from the name of an object of the rule's target and source. */
const char *
naming_parse_rule(const char *object, bool is_view, Rule *rule)
{
	const char *prefix = naming_rule_prefix(rule->target, rule->source);
	char *rest;
	const char *why;
	NameParts parts;
	int type;

	if (strncmp(object, prefix, strlen(prefix)) != 0)
		return psprintf("it does not start with %s", prefix);
	rest = pstrdup(object + strlen(prefix));
	if (rest[strspn(rest, "abcdefghijklmnopqrstuvwxyz0123456789_")] != '\0')
		return "it has characters other than lower-case letters, digits and underscores";
	if (is_view && !pg_str_endswith(rest, "_sel"))
		return "it does not end in _sel";
	if (is_view)
		rest[strlen(rest) - strlen("_sel")] = '\0';
	why = naming_split(rest, &parts);
	if (why != NULL)
		return why;
	type = choice_find(parts.suffix, rule_type_suffixes);
	if (type < 0)
		return psprintf("\"%s\" is not a rule type: upd, ins, del, mov or man", parts.suffix);
	rule->priority = parts.priority;
	rule->name = parts.name;
	rule->type = type;
	return NULL;
}

/* Does a name pass the validation filter? */
bool
naming_is_validation(const char *object)
{
	return RE_compile_and_execute(cstring_to_text(validation_filter), unconstify(char *, object),
	                              (int) strlen(object), REG_ADVANCED, C_COLLATION_OID, 0, NULL);
}
