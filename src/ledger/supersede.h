/* The names that run/cluster still uses. */
#include "ledger/supersession.h"
#define Sighting Redelivery
