/*
 * The headers of a server built on glibc before 2.26 ask for this file, since merged into locale.h.
 */
#include <locale.h>
