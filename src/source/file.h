/* Reading a file's records, whatever its format. */
#ifndef WINNOW_FILE_H
#define WINNOW_FILE_H

#include "source/file_reader.h"

/* These raise a Fault for a file that cannot be read. */
extern FileReader *file_open(const FileRequest *request);

/* Reads the next record. It lasts until the next call, or until the current memory is reset. */
extern bool file_next(FileReader *reader);
extern void file_close(FileReader *reader);

/* The one file in an archive, in memory, and its name. Any other content is left as it is. */
extern void file_unpack(Content *content, const char **name);

#endif
