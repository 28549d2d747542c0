// Writes the lines of the debug log; see log.h.
#include "log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

bool log_is_on;
static char source[80];

void log_start(const char *source_format, ...)
{
    va_list arguments;
    va_start(arguments, source_format);
    vsnprintf(source, sizeof source, source_format, arguments);
    va_end(arguments);
    log_is_on = true;
}

// The time is in UTC, so that the lines of different hosts can be sorted together.
void log_write(const char *format, ...)
{
    const int error = errno;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    dprintf(STDERR_FILENO, "lucid debug %02d:%02d:%02d.%06ld %s: %s\n",
            (int)(now.tv_sec / 3600 % 24), (int)(now.tv_sec / 60 % 60), (int)(now.tv_sec % 60),
            now.tv_nsec / 1000, source, text);
    errno = error;
}
