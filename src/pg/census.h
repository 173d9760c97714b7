/* Tables and their row counts. */
#ifndef WINNOW_CENSUS_H
#define WINNOW_CENSUS_H

#include "pg/row_counts.h"
#include "pg/table.h"

#endif
