/* Where a run is. */
#include "postgres.h"

#include "ledger/place.h"

Place current_place;
