// The debug log, which LUCID_LOG=debug turns on. It says what was chosen and why.
#pragma once

#include "compiler.h"

extern in_this_library bool log_is_on;

// Turns the log on. `source` starts each line from now on, as in "rank 3" or "mpiexec".
void log_start(const char *source_format, ...) printf_like(1, 2);

// Writes one line to standard error, with the source and the time of day.
void log_write(const char *format, ...) printf_like(1, 2);

// While the log is off this is one test of a flag, and the arguments are not evaluated.
#define log_debug(...) (unlikely(log_is_on) ? log_write(__VA_ARGS__) : (void)0)
