// Warnings, and errors that cannot be returned to the program.
#pragma once

#include "common/compiler.h"

// Prints one line on standard error.
void warn_user(const char *format, ...) printf_like(1, 2);

// Prints one line and ends the job with that status.
_Noreturn void fatal(int status, const char *format, ...) printf_like(2, 3);

// After this call, messages name the rank, and `fatal` calls `end_job` to end the other ranks too.
void fatal_join_job(int rank, void (*end_job)(int status));

// Zeroed memory, for callers that cannot report an error. The second aligns it to a cache line.
void *allocate_or_die(size_t bytes) __attribute__((returns_nonnull));
void *allocate_lines_or_die(size_t bytes) __attribute__((returns_nonnull));
// Returns an array of pointers, grown to the new length. The new ones are NULL.
void *grow_or_die(void *pointers, int *length, int new_length);
