/* The scope that an event runs. */
#ifndef WINNOW_EVENT_SCOPE_H
#define WINNOW_EVENT_SCOPE_H

#include "catalog/interface.h"

/* For a run or validate event. It raises unless the interface's owner may run that scope. */
extern Scope *event_scope(const Event *event);

#endif
