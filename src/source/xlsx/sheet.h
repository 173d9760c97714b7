/* A sheet as a stream of text; cells.h describes that. */
#ifndef WINNOW_XLSX_SHEET_H
#define WINNOW_XLSX_SHEET_H

#include "source/xlsx/workbook.h"

/* Of a workbook that has been loaded. */
extern ByteSource sheet_source(const Sheet *sheet);

#endif
