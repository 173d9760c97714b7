/* Validations, as registered: gates before or after a scope's work. */
#ifndef WINNOW_VALIDATION_H
#define WINNOW_VALIDATION_H

#include "catalog/define.h"
#include "catalog/scope.h"

typedef enum ValidationType
{
	VALIDATION_VIEW
} ValidationType;

/* A requirement fails when it returns a record; a validation, when it returns none. */
typedef enum Purpose
{
	PURPOSE_REQUIREMENT,
	PURPOSE_VALIDATION
} Purpose;

typedef enum Timing
{
	TIMING_PRE,
	TIMING_POST
} Timing;

typedef enum Disposition
{
	DISPOSITION_ABORT
} Disposition;

extern const char *const validation_type_names[];
extern const char *const purpose_names[];
extern const char *const timing_names[];
extern const char *const disposition_names[];

typedef struct Validation
{
	const Scope *scope;
	const char *object; /* qualified */
	int priority;
	ValidationType type;
	Purpose purpose;
	Timing timing;
	Disposition disposition;
	const char *comment;
	const char *search_path;
} Validation;

extern List *validations_get(const Scope *scope, Timing timing);

/* Checks that its object exists and is the owner's. */
extern Oid validation_object(const Validation *validation);
extern Definition validation_register(Validation *validation);

#endif
