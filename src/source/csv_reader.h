/* Reading records that have fields in a row: CSV, text, fixed width and sheets. */
#ifndef WINNOW_CSV_READER_H
#define WINNOW_CSV_READER_H

#include "source/file_reader.h"

extern FileReader *csv_reader_open(const FileRequest *request, Window *window, FileFormat format);

#endif
