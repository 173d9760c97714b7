/* Reading JSON records. */
#ifndef WINNOW_JSON_READER_H
#define WINNOW_JSON_READER_H

#include "source/file_reader.h"

/* The format is JSON, JSONL or, where the file has to show which, UNKNOWN. */
extern FileReader *json_reader_open(const FileRequest *request, Window *window, FileFormat format);

#endif
