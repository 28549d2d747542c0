// Speaking to the user when there is nobody to return an error to.
#pragma once

#include "common/compiler.h"

// Prints one line on standard error.
void warn_user(const char *format, ...) printf_like(1, 2);

// Prints one line and ends the job with that status.
_Noreturn void fatal(int status, const char *format, ...) printf_like(2, 3);

// From now on lines name this rank, and `fatal` ends the job through `end_job`.
void fatal_join_job(int rank, void (*end_job)(int status));

// Zeroed memory, for the places that cannot report its absence.
void *allocate_or_die(size_t bytes) __attribute__((returns_nonnull));
void *allocate_lines_or_die(size_t bytes) __attribute__((returns_nonnull));
