/* Reading one sheet of a workbook. */
#ifndef WINNOW_WORKBOOK_READER_H
#define WINNOW_WORKBOOK_READER_H

#include "source/file_reader.h"

extern FileReader *workbook_reader_open(const FileRequest *request);

#endif
