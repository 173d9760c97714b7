/* What a number's text says of its writer's decimal mark. */
#ifndef WINNOW_MARKING_H
#define WINNOW_MARKING_H

#include "value/span.h"

typedef enum Marking
{
	MARKING_NONE,
	MARKING_POINT, /* like 7.25 */
	MARKING_COMMA, /* like 7,25 or 1.250.000 */
	MARKING_UNSURE /* like 2.500 */
} Marking;

extern Marking marking_of(Span text);

#endif
