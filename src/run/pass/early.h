/* The name that the flow still uses. */
#include "run/capture/instalment.h"
#define early_write_rejects instalment_write
