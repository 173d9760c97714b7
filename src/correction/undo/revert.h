/* Putting a table back as it was before a journal's changes. Each step raises if it cannot. */
#ifndef WINNOW_REVERT_H
#define WINNOW_REVERT_H

#include "correction/undo/table_changes.h"

/* As the table's owner. Removed rows that refer to another table's may be left for later. */
extern void revert_changes(TableChanges *changes, bool restores_removed);
extern void revert_removals(const TableChanges *changes);

#endif
