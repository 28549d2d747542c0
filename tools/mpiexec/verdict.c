// How the job ended: the first failure's exit status, and the one line that explains it.
#include "verdict.h"

#include "common.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

struct verdict *verdict;

void verdict_create(void)
{
    void *page =
        mmap(NULL, sizeof *verdict, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    verdict = checked(page == MAP_FAILED ? NULL : page);
}

void verdict_fail(int status, const char *pattern, ...)
{
    if (verdict->failed)
        return;
    verdict->failed = true;
    verdict->status = status;
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(verdict->line, sizeof verdict->line, pattern, arguments);
    va_end(arguments);
}

void verdict_interrupted(int signal)
{
    verdict_fail(128 + signal, "ended the job on signal %d (%s)", signal, strsignal(signal));
}
