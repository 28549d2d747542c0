// Keeps the description of a thread's most recent error.
#include "object/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int(error_set)(int class, const char *format, ...)
{
    struct thread *thread = thread_self();
    // Formatted in a separate buffer, since an argument may point into the old text.
    char text[sizeof thread->error_text];
    const int used = thread->call ? snprintf(text, sizeof text, "%s: ", thread->call->name) : 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, sizeof text - used, format, arguments);
    va_end(arguments);
    memcpy(thread->error_text, text, sizeof text);
    thread->error_code = class;
    return class;
}

const char *error_cause(void)
{
    const struct thread *thread = thread_self();
    const size_t name = thread->call ? strlen(thread->call->name) + strlen(": ") : 0;
    return thread->error_text + strnlen(thread->error_text, name);
}

int(error_no_memory)(void)
{
    return error_set(MPI_ERR_NO_MEM, "out of memory");
}

void error_blame(void *object)
{
    struct call *call = thread_self()->call;
    if (call && !call->blamed)
        call->blamed = object_retain(object);
}
