/* Walking a document along the paths that have predicates. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "check/document.h"

#define MAX_FAULTS_KEPT 100

struct DocumentNode
{
	PathStep step;
	List *children;
	List *checks; /* of PathCheck: on this node */
	List *within; /* on it or beneath it */
	List *needed; /* the required ones beneath it that hold for their full path */
};

typedef struct Walk
{
	FaultFunction report;
	void *arg;
	int64 room;            /* for further faults; below 0, those that were left out */
	MemoryContext scratch; /* made for the first fault */
} Walk;

static void visit(Walk *walk, const DocumentNode *node, const Trail *trail,
                  const JsonbValue *value);

/* A node's child for a step, made if it is new. */
static DocumentNode *
child_for(DocumentNode *node, const PathStep *step)
{
	DocumentNode *child;
	ListCell *cell;

	foreach (cell, node->children)
	{
		child = lfirst(cell);
		if ((child->step.key.data == NULL) == (step->key.data == NULL) &&
		    child->step.index == step->index && span_compare(&child->step.key, &step->key) == 0)
			return child;
	}
	child = palloc0(sizeof(DocumentNode));
	child->step = *step;
	node->children = lappend(node->children, child);
	return child;
}

/* Adds a check to a tree. */
DocumentNode *
document_add(DocumentNode *root, const CheckDef *check, const char *path, int number)
{
	List *steps = json_path_parse(check, path);
	PathCheck *added = palloc(sizeof(PathCheck));
	DocumentNode *node = root = root ? root : palloc0(sizeof(DocumentNode));
	ListCell *cell;

	*added =
		(PathCheck){predicate_compile(check, JSONBOID, value_format(NULL)), json_path_text(steps),
	                check->kind == CHECK_REQUIRED && check->full_path, number};
	foreach (cell, steps)
	{
		if (added->needs_full_path)
			node->needed = lappend(node->needed, added);
		node = child_for(node, lfirst(cell));
		node->within = lappend(node->within, added);
	}
	node->checks = lappend(node->checks, added);
	return root;
}

/* Refuses a check within a column that cannot hold a document. */
void
document_require_json(const CheckDef *check, Oid type)
{
	if (type_family(type) != FAMILY_JSON && type_family(type) != FAMILY_STRING)
		check_refuse(
			check, ERRCODE_DATATYPE_MISMATCH,
			psprintf("a path into a column of type %s, which holds no JSON", format_type_be(type)),
			NULL);
}

/* Reports a fault. Putting it into words takes far more memory than the words do. */
static void
tell(Walk *walk, const Fault *fault)
{
	MemoryContext caller = CurrentMemoryContext;

	if (walk->room-- <= 0)
		return;
	if (walk->scratch == NULL)
		walk->scratch = AllocSetContextCreate(caller, "winnow fault", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(walk->scratch);
	walk->report(fault, walk->arg);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(walk->scratch);
}

/* Reports the same fault for each of some checks. */
static void
report_all(Walk *walk, const List *checks, Fault fault)
{
	ListCell *cell;

	foreach (cell, checks)
	{
		fault.check = lfirst(cell);
		tell(walk, &fault);
	}
}

/* Reports that a node is not there, to its own checks that require it. */
static void
report_required(Walk *walk, const DocumentNode *node, const Trail *trail)
{
	ListCell *cell;

	foreach (cell, node->checks)
	{
		const PathCheck *check = lfirst(cell);

		if (check->predicate->kind == CHECK_REQUIRED)
			tell(walk, &(Fault){check, trail, NULL, NULL});
	}
}

/* The same, and to those beneath it that require their full path. */
static void
report_missing(Walk *walk, const DocumentNode *node, const Trail *trail)
{
	report_required(walk, node, trail);
	report_all(walk, node->needed, (Fault){.trail = trail});
}

/* Reports that a node's children are not there, as it is null, to the checks on their full path. */
static void
report_cut_off(Walk *walk, const DocumentNode *parent, const Trail *trail)
{
	ListCell *cell;
	ListCell *inner;

	foreach (cell, parent->children)
	{
		const DocumentNode *child = lfirst(cell);

		foreach (inner, child->within)
		{
			const PathCheck *check = lfirst(inner);

			if (check->needs_full_path)
				tell(walk, &(Fault){check, &(Trail){trail, child->step}, NULL, NULL});
		}
	}
}

/* Visits the elements of an array that a node stands for. */
static void
visit_elements(Walk *walk, const DocumentNode *node, const Trail *before, JsonbContainer *array)
{
	int count = (int) JsonContainerSize(array);
	bool every = node->step.index == EVERY_ELEMENT;
	Trail trail = {before, {.index = every ? 0 : node->step.index}};

	if (!every && node->step.index >= count)
		report_missing(walk, node, &trail);
	for (count = every ? count : Min(count, node->step.index + 1); trail.step.index < count;
	     trail.step.index++)
	{
		JsonbValue *element = getIthJsonbValueFromContainer(array, trail.step.index);

		CHECK_FOR_INTERRUPTS();
		visit(walk, node, &trail, element);
		pfree(element);
	}
}

/* Takes a node's step from its parent's value. */
static inline void
descend(Walk *walk, const DocumentNode *node, const Trail *before, const JsonbValue *parent)
{
	Span key = node->step.key;
	Trail trail = {before, node->step};
	JsonbValue value;

	if (key.data == NULL ? !json_is_array(parent) : !json_is_object(parent))
		report_all(walk, node->within, (Fault){NULL, before, parent, &node->step});
	else if (key.data == NULL)
		visit_elements(walk, node, before, parent->val.binary.data);
	else if (getKeyJsonValueFromContainer(parent->val.binary.data, key.data, key.length, &value))
		visit(walk, node, &trail, &value);
	else
		report_missing(walk, node, &trail);
}

/* Checks a value and what is beneath it. A key that is null has nothing beneath it. */
static void
visit(Walk *walk, const DocumentNode *node, const Trail *trail, const JsonbValue *value)
{
	ListCell *cell;

	foreach (cell, node->checks)
	{
		const PathCheck *check = lfirst(cell);

		if (!predicate_holds_json(check->predicate, value))
			tell(walk, &(Fault){check, trail, value, NULL});
	}
	if (value->type == jbvNull && node->step.key.data != NULL)
		report_cut_off(walk, node, trail);
	else
		foreach (cell, node->children)
			descend(walk, lfirst(cell), trail, value);
}

/* Reports what a document that is not there lacks: itself, and its keys. */
static void
report_no_document(Walk *walk, const DocumentNode *root)
{
	ListCell *cell;

	report_required(walk, root, NULL);
	foreach (cell, root->children)
	{
		const DocumentNode *child = lfirst(cell);

		report_missing(walk, child, &(Trail){NULL, child->step});
	}
}

/* Reports up to so many faults, and returns how many more there are. */
static int64
walk_document(const DocumentNode *root, Jsonb *document, int64 limit, FaultFunction report,
              void *arg)
{
	Walk walk = {report, arg, limit, NULL};
	JsonbValue value;

	if (document == NULL)
		report_no_document(&walk, root);
	else
		visit(&walk, root, NULL, json_root(document, &value));
	if (walk.scratch != NULL)
		MemoryContextDelete(walk.scratch);
	return Max(-walk.room, 0);
}

void
document_validate(const DocumentNode *root, Jsonb *document, FaultFunction report, void *arg)
{
	walk_document(root, document, PG_INT64_MAX, report, arg);
}

char *
document_validate_first(const DocumentNode *root, Jsonb *document, FaultFunction report, void *arg)
{
	int64 more = walk_document(root, document, MAX_FAULTS_KEPT, report, arg);

	if (more == 0)
		return NULL;
	return psprintf("this check has " INT64_FORMAT
	                " more %s in the value; only the first %d are kept",
	                more, more == 1 ? "finding" : "findings", MAX_FAULTS_KEPT);
}

/* Where a fault is. */
char *
fault_path(const Fault *fault)
{
	List *steps = NIL;

	for (const Trail *trail = fault->trail; trail != NULL; trail = trail->before)
		steps = lcons(unconstify(PathStep *, &trail->step), steps);
	return json_path_text(steps);
}

/* What a fault is. */
char *
fault_explain(const Fault *fault)
{
	if (fault->value == NULL)
		return psprintf("Path not found: %s, Source path: %s, Constraint: Required=true",
		                fault_path(fault), fault->check->path);
	if (fault->blocked != NULL)
		return psprintf("%s is not %s, as %s needs", json_type_phrase(fault->value),
		                fault->blocked->key.data ? "an object" : "an array", fault->check->path);
	return predicate_explain_json(fault->check->predicate, fault->value);
}
