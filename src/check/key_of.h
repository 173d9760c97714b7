/* key_of: turning a reference to a source's row into one to the table's. */
#ifndef WINNOW_KEY_OF_H
#define WINNOW_KEY_OF_H

#include "check/validator.h"
#include "ledger/key_lookup.h"

typedef struct Translator Translator;

/* NULL if no field has key_of. */
extern Translator *translator_create(const Binding *binding);

/*
 * The pushed rows with new keys in place of old ones, until the next call. A key that leads nowhere
 * is a finding, and becomes NULL. So does a reference to the source itself, with no finding: see
 * self_reference.h. The sink is replaced by one that ignores what is said of those NULLs.
 */
extern const Chunk *translate_keys(Translator *translator, const Chunk *pushed, FindingSink **sink);

/* Of SetCheckDef: that the rows are still there, where no foreign key says so. */
extern List *key_of_references(const Binding *binding);

/* Does it read entries that the unit itself may have written? */
extern bool key_of_reads_own_target(const Binding *binding);

extern KeyLookup *key_of_lookup(const Binding *binding, const KeyOf *key_of);
extern CheckLabel key_of_label(const KeyOf *key_of);

/* Reports a key that leads to no row. If its state has one, that has gone. */
extern void key_of_report(const KeyOf *key_of, FindingSink *sink, int64 row, const char *key,
                          KeyState state);

#endif
