// Prints warnings, and ends the job on errors that cannot be returned to the program.
#include "base/fatal.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int own_rank = -1;
static void (*end_whole_job)(int status);

void fatal_join_job(int rank, void (*end_job)(int status))
{
    own_rank = rank;
    end_whole_job = end_job;
}

static void print_line(const char *format, va_list arguments)
{
    char text[1024];
    vsnprintf(text, sizeof text, format, arguments);
    if (own_rank < 0)
        fprintf(stderr, "lucid: %s\n", text);
    else
        fprintf(stderr, "lucid: rank %d: %s\n", own_rank, text);
}

void warn_user(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
}

void fatal(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
    fflush(NULL);
    if (end_whole_job)
        end_whole_job(status);
    _Exit(status);
}

static void *or_die(void *memory, size_t bytes)
{
    if (!memory)
        fatal(1, "out of memory for %zu more bytes; use fewer ranks or raise the limit", bytes);
    return memory;
}

void *allocate_or_die(size_t bytes)
{
    return or_die(calloc(1, bytes ? bytes : 1), bytes);
}

void *allocate_lines_or_die(size_t bytes)
{
    void *memory = aligned_alloc(CACHE_LINE, round_up((int64_t)bytes, CACHE_LINE));
    return memset(or_die(memory, bytes), 0, bytes);
}

// calloc leaves the pages of a large table untouched, where realloc and memset would not.
void *grow_or_die(void *pointers, int *length, int new_length)
{
    void *larger = allocate_or_die(new_length * sizeof(void *));
    if (pointers)
        memcpy(larger, pointers, *length * sizeof(void *));
    free(pointers);
    *length = new_length;
    return larger;
}
