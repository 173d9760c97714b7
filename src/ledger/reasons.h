/* An input's findings summed by check, so that no summary has to read them all again. */
#ifndef WINNOW_REASONS_H
#define WINNOW_REASONS_H

#include "utils/hsearch.h"

#include "ledger/finding.h"

extern HTAB *reasons_create(void);
extern void reasons_count(HTAB *reasons, const Finding *finding, bool is_first_error);
extern void reasons_write(HTAB *reasons, int64 input_id);

#endif
