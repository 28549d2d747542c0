// How the job ended: the first failure's exit status, and the one line that explains it.
#include "verdict.h"

#include "common.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct verdict *verdict;

void verdict_create(void)
{
    verdict = allocate_shared(sizeof *verdict);
}

void verdict_fail(int status, const char *pattern, ...)
{
    if (verdict->failed)
        return;
    verdict->status = status;
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(verdict->line, sizeof verdict->line, pattern, arguments);
    va_end(arguments);
    verdict->failed = true;
}

void verdict_interrupted(int signal)
{
    verdict_fail(128 + signal, "ended the job on signal %d (%s)", signal, strsignal(signal));
}
