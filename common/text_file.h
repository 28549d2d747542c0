// Reads the small text files of /proc and /sys.
#pragma once

#include "compiler.h"

// Reads the file whose path the format gives into `text`, cut to fit. Returns `text`, which is
// empty if the file cannot be read.
char *text_file_read(char *text, size_t room, const char *path_format, ...) printf_like(3, 4);
