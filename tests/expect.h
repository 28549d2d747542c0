// Checks on calls that must fail, whose error handler must return; and on info objects.
#pragma once

#include "check.h"

#define CHECK_CLASS(call, expected) CHECK_EQUAL(class_of(call), expected)

static inline int class_of(int code)
{
    int class;
    MPI_Error_class(code, &class);
    return class;
}

// The call returns this class, and its message holds these words.
#define CHECK_FAILS(call, class, words) check_fails(__FILE__, __LINE__, #call, call, class, words)

static inline void check_fails(const char *file, int line, const char *text, int code, int class,
                               const char *words)
{
    check_equal(file, line, text, code, class);
    char message[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, message, &length);
    if (strstr(message, words))
        return;
    fprintf(stderr, "%s:%d: the message lacks \"%s\": %s\n", file, line, words, message);
    _Exit(1);
}

// The key is there, with this value.
static inline bool info_says(MPI_Info info, const char *key, const char *expected)
{
    char value[MPI_MAX_INFO_VAL];
    int room = sizeof value, found;
    MPI_Info_get_string(info, key, &room, value, &found);
    return found && strcmp(value, expected) == 0;
}

static inline MPI_Info info_with(const char *key, const char *value)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}
