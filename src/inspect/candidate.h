/* The types that a column's values could have, each in one spelling, and how well they fit. */
#ifndef WINNOW_CANDIDATE_H
#define WINNOW_CANDIDATE_H

#include "inspect/strays.h"
#include "value/reader.h"

/* Of those that fit equally well, the first is taken. */
typedef enum CandidateKind
{
	AS_BOOLEAN,
	AS_NUMBER,
	AS_GROUPED_NUMBER, /* 1,234.5 */
	AS_COMMA_NUMBER,   /* 1.234,5 */
	AS_UUID,
	AS_JSON,
	AS_TIME,
	AS_DATE, /* with or without a time */
	AS_DMY_DATE,
	AS_MDY_DATE,
	CANDIDATE_KINDS
} CandidateKind;

typedef enum Verdict
{
	VERDICT_FITS,
	VERDICT_NEGATIVE, /* it fits, and is a number below zero */
	VERDICT_MISFIT
} Verdict;

typedef struct Candidate
{
	CandidateKind kind;
	Reader reader;
	ValueFormat format;
	bool is_ruled_out;
	Strays misfits;

	/* Of the numbers that fit. */
	int whole_digits;
	int places;
	int64 lowest;
	int64 highest;
	bool past_bigint;
	bool has_decimals;    /* as written, so 1.0 has */
	bool has_plain;       /* one like 15 */
	bool has_clear_point; /* one like 7.25 */
	bool has_padded;      /* one like 25.000, which may be thousands */

	/* Of the dates. */
	bool has_time;
	bool has_time_past_midnight;
	bool has_offset;
	bool lacks_offset;

	/* Of the booleans: a bit for each first letter. */
	uint32 initials;
} Candidate;

/* Only text has other spellings than the format's, and only where the format leaves them open. */
extern void candidate_init(Candidate *candidate, CandidateKind kind, Oid type,
                           const ValueFormat *format);

/* Checks a value, given with its trimmed text. The caller counts the misfits. */
extern Verdict candidate_try(Candidate *candidate, Datum value, Span text);

static inline bool
candidate_is_number(const Candidate *candidate)
{
	return candidate->kind >= AS_NUMBER && candidate->kind <= AS_COMMA_NUMBER;
}

#endif
