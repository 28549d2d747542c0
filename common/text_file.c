// Reads the small text files of /proc and /sys.
#include "text_file.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

char *text_file_read(char *text, size_t room, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    FILE *file = fopen(path, "re");
    text[file ? fread(text, 1, room - 1, file) : 0] = '\0';
    if (file)
        fclose(file);
    return text;
}
