/* What cancels a batch, as against a broken rule, which leaves it pending. */
#ifndef WINNOW_FAULT_H
#define WINNOW_FAULT_H

#define ERRCODE_BAD_BATCH MAKE_SQLSTATE('W', 'N', '0', '1', '0')

/* The built-in codes, as winnow.error_codes describes them. */
#define CODE_UNREADABLE "unreadable"
#define CODE_BAD_HEADER "bad_header"
#define CODE_TOO_MANY_REJECTS "too_many_rejects"
#define CODE_FAILED_VALIDATION "failed_validation"
#define CODE_EMPTY_REPLACEMENT "empty_replacement"
#define CODE_BAD_RECORD "bad_record"
#define CODE_BAD_BYTES "bad_bytes"

typedef struct Fault
{
	const char *code;
	int64 line; /* or 0 */
	const char *message;
	const char *hint; /* or NULL */
} Fault;

/* Raises ERRCODE_BAD_BATCH. */
extern void fault_raise(Fault fault);

/* The fault behind an error that was just caught, until the next is raised; NULL for any other. */
extern const Fault *fault_of_error(const ErrorData *error);

#endif
