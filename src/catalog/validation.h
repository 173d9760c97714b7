/* Validations, as registered: gates before or after a scope's work. */
#ifndef WINNOW_VALIDATION_H
#define WINNOW_VALIDATION_H

#include "catalog/define.h"
#include "catalog/scope.h"

#define UNLIMITED_RETRIES (-1)

typedef enum ValidationType
{
	VALIDATION_VIEW,
	VALIDATION_PROCEDURE,
	VALIDATION_EXTERNAL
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
	DISPOSITION_ABORT,
	DISPOSITION_CONSIDER_COMPLETE,
	DISPOSITION_RETRY
} Disposition;

extern const char *const validation_type_names[];
extern const char *const purpose_names[];
extern const char *const timing_names[];
extern const char *const disposition_names[];

typedef struct Validation
{
	const Scope *scope;
	const char *event;  /* NULL unless it gates one event of an interface */
	const char *object; /* qualified, or a plugin's name */
	int priority;
	ValidationType type;
	Purpose purpose;
	Timing timing;
	Disposition disposition;
	double retry_interval;
	int max_retries;
	const char *comment;
	const char *search_path;
} Validation;

/* A target's or an interface's own, and those of one of an interface's events. */
extern List *validations_get(const Scope *scope, Timing timing);
extern List *validations_of_event(const Scope *scope, const char *event, Timing timing);

/* What it gates, as messages say it: target "orders". */
extern char *validation_gated(const Validation *validation);

/* Its view or routine, which must exist and be the owner's. */
extern Oid validation_object(const Validation *validation);

/* The CALL of a procedure that has output, or NULL if the routine is a function. */
extern char *validation_call(Oid routine);
extern Definition validation_register(Validation *validation);

#endif
