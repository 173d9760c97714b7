/* The names that the flow still uses. */
#include "run/capture/capture.h"
#include "run/unit.h"
#define recall_begin capture_begin
#define recall_pushed capture_pushed
#define recall_read capture_read
#define recall_end capture_end
#define recall_key_digest capture_key_digest
