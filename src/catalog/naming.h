/* The naming convention. */
#ifndef WINNOW_NAMING_H
#define WINNOW_NAMING_H

#include "catalog/rule.h"

/* winnow.validation_filter */
extern char *validation_filter;

extern const char *const rule_type_suffixes[];

/* What follows the prefix of a conforming name: <priority>_<name>_<suffix>. */
typedef struct NameParts
{
	int priority;
	char *name;
	char *suffix;
} NameParts;

/* sr_<target>_<source>_ or tr_<target>_ */
extern char *naming_rule_prefix(const Target *target, const Source *source);

/* The unqualified name of a rule's procedure. Its view's is that and _sel. */
extern char *naming_procedure(const Rule *rule);

/* These return NULL, or the reason why the name does not conform. */
extern const char *naming_split(const char *rest, NameParts *parts);
extern const char *naming_parse_rule(const char *object, bool is_view, Rule *rule);

extern bool naming_is_validation(const char *object);

#endif
