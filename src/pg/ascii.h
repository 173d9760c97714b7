/* Quick versions of the text functions that rules use most. */
#ifndef WINNOW_ASCII_H
#define WINNOW_ASCII_H

#include "nodes/nodes.h"

/* A copy of a planned expression, or of a list, that calls them. It gives the same results. */
extern Node *ascii_quicken(Node *planned);

#endif
