/* Quick versions of the text functions that rules use most. */
#ifndef WINNOW_ASCII_H
#define WINNOW_ASCII_H

#include "nodes/execnodes.h"

/* Makes a compiled expression call them. It gives the same results, and is returned. */
extern ExprState *ascii_quicken(ExprState *expression);

#endif
