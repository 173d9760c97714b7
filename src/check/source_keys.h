/*
 * Finding rows by their source's key. The key travels in the typed row, as text. Where the key map
 * has it, the row is given the key that it has in the table, and is then matched as any other.
 */
#ifndef WINNOW_SOURCE_KEYS_H
#define WINNOW_SOURCE_KEYS_H

#include "check/set_check.h"
#include "ledger/key_lookup.h"
#include "pg/key_text.h"

typedef struct SourceKeys
{
	const SetChecks *checks;
	CheckLabel label;
	int position; /* in the typed row */
	KeyText *of_source;
	KeyText *of_table;   /* reads the table's rows and typed ones alike; NULL if it has no key */
	KeyLookup *lookup;   /* NULL unless rows are matched by the key map */
	const Chunk *pushed; /* the rows being checked, with their old keys */
	RowSet *known;       /* the rows whose entries stand, unless they are inserted anew */
} SourceKeys;

/* Adds the key to the validator's output. NULL if the source has none. */
extern SourceKeys *source_keys_create(const SetChecks *checks, Validator *validator);

/* Completes some typed rows, before they are routed. */
extern void source_keys_fill(const SourceKeys *keys, const Chunk *pushed, Chunk *typed);

/*
 * Given the keys. The validator needs a generated key only to read the columns that a merge keeps.
 */
extern void source_keys_find_generated(Chunk *typed, void *arg);

/*
 * Sets a row's table key, given the text of each field of a source key. False if that has no row.
 */
extern bool source_keys_find_written(const SourceKeys *keys, const Datum *parts, Datum *values,
                                     bool *nulls);

/* Says of each of some typed rows, where it is asked, whether the table has a row with its key. */
extern void source_keys_probe(const Binding *binding, const Chunk *typed, bool *asked);

/* A position in the typed row for a text that the validator leaves NULL. */
extern int validator_add_text(Validator *validator, const CheckLabel *label);

#endif
