/* Constraints on the paths of a document, checked in one walk that visits each path once. */
#ifndef WINNOW_DOCUMENT_H
#define WINNOW_DOCUMENT_H

#include "check/json_path.h"
#include "check/predicate.h"

typedef struct DocumentNode DocumentNode;

/* A predicate on a path. */
typedef struct PathCheck
{
	const Predicate *predicate;
	const char *path; /* in the standard spelling */
	bool needs_full_path;
	int number; /* the caller's */
} PathCheck;

/* A step that the walk has taken, and those before it. NULL is the root. */
typedef struct Trail
{
	const struct Trail *before;
	PathStep step;
} Trail;

/* It is valid only during the call that reports it. */
typedef struct Fault
{
	const PathCheck *check;
	const Trail *trail;
	const JsonbValue *value; /* NULL if the trail leads to nothing */
	const PathStep *blocked; /* the step that the value's type does not allow, or NULL */
} Fault;

/* It is called in a memory context that is emptied after each call. */
typedef void (*FaultFunction)(const Fault *fault, void *arg);

/* Adds a check on a path to a tree, which is NULL at first, and returns the tree. */
extern DocumentNode *document_add(DocumentNode *root, const CheckDef *check, const char *path,
                                  int number);

/* Refuses a check within a column of a type that is neither JSON nor text. */
extern void document_require_json(const CheckDef *check, Oid type);

/* Reports every fault. A NULL document has no keys. */
extern void document_validate(const DocumentNode *root, Jsonb *document, FaultFunction report,
                              void *arg);

/* Reports only the first hundred. If there are more, returns a sentence that says how many. */
extern char *document_validate_first(const DocumentNode *root, Jsonb *document,
                                     FaultFunction report, void *arg);

/* Where the fault is, with each [*] as its element's number; and what it is. */
extern char *fault_path(const Fault *fault);
extern char *fault_explain(const Fault *fault);

#endif
