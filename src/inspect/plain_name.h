/* Column names that SQL takes without quotes. */
#ifndef WINNOW_PLAIN_NAME_H
#define WINNOW_PLAIN_NAME_H

#include "nodes/pg_list.h"

/* A distinct one for each of a header's names: "Größe (cm)" gives grosse_cm. */
extern List *plain_names(const List *names);

#endif
