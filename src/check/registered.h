/* A registered check, compiled for one source. */
#ifndef WINNOW_REGISTERED_H
#define WINNOW_REGISTERED_H

#include "check/document.h"
#include "check/template.h"
#include "check/validator_state.h"
#include "pg/deadline.h"

typedef struct Registered
{
	const CheckDef *check;
	CheckLabel label;
	Deadline deadline;
	RowQuery *filter;
	Template *message;
	List *quoted;           /* the RowName for each name in the message; NULL for {value} */
	const RowName *subject; /* an expression may have none */

	/* One of these. */
	const Predicate *predicate;
	DocumentNode *document;
	RowQuery *expression;
	const SetCheckDef *set;

	Reader reader;       /* of the subject */
	Converter *to_jsonb; /* for a document that is not in a jsonb column */
	Chunk *documents;
} Registered;

#endif
