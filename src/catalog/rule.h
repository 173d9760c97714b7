/* Rules, as registered. */
#ifndef WINNOW_RULE_H
#define WINNOW_RULE_H

#include "catalog/define.h"
#include "catalog/target.h"

/* What a target rule's view may return as _row, to name a row that its key does not. */
#define RULE_PLACE "concat(tableoid, ctid)"

typedef enum RuleType
{
	RULE_UPDATE,
	RULE_INSERT,
	RULE_DELETE,
	RULE_MOVE,
	RULE_MANUAL
} RuleType;

typedef enum Recon
{
	RECON_ADDS,
	RECON_DELETES,
	RECON_INFORMATIONAL
} Recon;

extern const char *const rule_type_names[];
extern const char *const recon_names[];

typedef struct Rule
{
	const Target *target;
	const Source *source; /* NULL for a target rule */
	const char *name;
	int priority;
	RuleType type;
	const char *assign;
	const char *filter;
	const char *move_to;
	List *moved;           /* the columns that move_to took at registration */
	const char *view;      /* a manual rule may have none */
	bool autogen;          /* we wrote the view */
	const char *procedure; /* without parentheses */
	Recon recon;
	Status status;
	OnError on_error;
	double time_limit;
	const char *description;
	const char *comment;
	const char *search_path;
	const char *date_style; /* these two for the constants in assign and filter */
	const char *time_zone;
} Rule;

/* Which of a view's columns do what to the table that its rule works on. Counted from 0. */
typedef struct RuleShape
{
	Oid view;
	TupleDesc view_columns;
	TupleDesc table_columns; /* the stage's with _row last, or the target's */
	List *naming;            /* table columns that name a row: _row, or a key */
	List *naming_from;       /* the view's columns for them */
	int place_from;          /* a target rule's _row, which tells rows with one key apart; or -1 */
	List *written;           /* table columns that an update or an insert sets */
	List *written_from;
} RuleShape;

/* With no source, these are about target rules. */
extern List *rules_get(const Target *target, const Source *source);
extern Rule *rule_find(const Target *target, const Source *source, const char *name);
extern Rule *rule_get(const Target *target, const Source *source, const char *name);

/* A rule's source as the catalog's key has it. */
static inline SqlArg
arg_rule_source(const Source *source)
{
	return arg_text(source ? source->name : "");
}

extern const char *rule_scope(const Rule *rule);
extern char *rule_label(const Rule *rule);
extern const char *rule_table(const Rule *rule);
extern Recon rule_default_recon(RuleType type);

/* These check that the objects exist and are the owner's, and lock the view. */
extern Oid rule_view(const Rule *rule);
extern RuleShape *rule_shape(const Rule *rule);
extern bool rule_has_generated_procedure(const Rule *rule);

/* For each of the columns of move_to, the column of the moved rows that fills it, or -1. */
extern List *rule_move_columns(Oid move_to, TupleDesc rows);

/* The key that names a target's rows for its rules, as positions in relation_columns(). */
extern List *rule_target_key(const Target *target);
extern bool rule_target_has_key(const Target *target);
extern bool rule_target_key_is_sure(const Target *target);

extern Definition rule_register(Rule *rule);
extern void rule_drop(const Rule *rule);

/* AutoGen, as the owner. */
extern void autogen_view(const Rule *rule);
extern void autogen_procedure(const Rule *rule);
extern bool autogen_marked(Oid view);
extern char *autogen_procedure_body(const Rule *rule);
extern bool autogen_wrote(const Rule *rule, Oid procedure);

#endif
