/* Whether anything would miss a column of a file. */
#ifndef WINNOW_COLUMN_USE_H
#define WINNOW_COLUMN_USE_H

#include "source/file_reader.h"

/* True wherever in doubt: if the table has such a column, or any definition mentions the name. */
extern bool column_is_used(const FileRequest *request, const char *name);

#endif
