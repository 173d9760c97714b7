/*
 * The transform: some row-local rules and, in an input's last pass, the push and the row checks.
 * It is a function of its plan and a chunk, so any process that has compiled the plan can call it.
 */
#ifndef WINNOW_TRANSFORM_H
#define WINNOW_TRANSFORM_H

#include "check/set_check.h"
#include "exec/checksum.h"
#include "pg/render.h"
#include "pipeline/guarded_push.h"
#include "pipeline/plan.h"

/* What turns stage rows into rows of the target, and checks each. */
typedef struct Push
{
	const List *skipped_checks;
	Binding *binding;
	List *mappings;
	List *value_maps;              /* see unmapped.h */
	struct Translator *translator; /* see key_of.h */
	Validator *validator;
	SetChecks *checks;
	ExprContext *context;
	GuardedPush *guarded; /* NULL unless a rule or a field rejects rows on errors */
} Push;

typedef struct Transform
{
	Stage *stage;
	const List *rules; /* of PlannedRule */
	RowView *view;     /* the push view, or NULL if the transform ends with the rules */
	const Push *push;
	const Bitmapset *unstaged; /* columns that the stage table can do without until the next pass */
	RowErrors *errors;         /* the plan's */
	const Renderer *digester;  /* of the rows as read, if their digests are wanted */
} Transform;

/* What is hashed of a chunk as it was read. */
typedef struct ReadHashes
{
	Checksums checksums;
	uint64 digests[CHUNK_ROWS]; /* by render_digest, if the transform has a digester */
} ReadHashes;

/* A chunk's rows in the forms that they take. Each form has the same rows as the last, or fewer. */
typedef struct RowForms
{
	const Chunk *read; /* as their source gave them; NULL after the first pass */
	Chunk *staged;
	Chunk *pushed;
	Chunk *typed;
	ReadHashes hashes; /* of read */
} RowForms;

/*
 * Compiles the checks, but for those named, and adds the push to a plan. It locks the target, but
 * writes nothing.
 */
extern Push *push_create(RulePlan *plan, const Stage *stage, const List *skip, LOCKMODE lock,
                         MemoryContext steps);

/* Converts and checks pushed rows. */
extern void push_check(const Push *push, const Chunk *pushed, Chunk *typed, FindingSink *sink);

/* Around a pass. The transform's look-ups read under the snapshot that is active at its start. */
extern void transform_begin(const Transform *transform);
extern void transform_end(const Transform *transform);

extern void transform_hash(const Transform *transform, RowForms *rows);

/* Applies the rules from one up to another, and tells their observers, if asked to. */
extern void transform_rules(const Transform *transform, int first, int end, Chunk *staged,
                            bool is_observed);

/* Fills pushed and typed from staged. */
extern void transform_push(const Transform *transform, const RowForms *rows, FindingSink *sink);

/* Makes the tuples for the stage table. */
extern void transform_form(const Transform *transform, Chunk *staged);

/* Rejects the rows that do not fit a page of the stage table, and takes them out of the chunk. */
extern void transform_reject_wide(Chunk *staged, FindingSink *sink);

#endif
