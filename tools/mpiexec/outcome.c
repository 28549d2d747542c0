// Records how the job ended.
#include "mpiexec/outcome.h"

#include "common.h"

#include <stdarg.h>
#include <stdio.h>

struct outcome *outcome;

void outcome_fail(int status, const char *pattern, ...)
{
    if (outcome->failed)
        return;
    outcome->status = status;
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(outcome->line, sizeof outcome->line, pattern, arguments);
    va_end(arguments);
    outcome->failed = true;
}

void outcome_interrupted(int signal)
{
    outcome_fail(128 + signal, "ended the job on signal %d (%s)", signal, strsignal(signal));
}

char *describe_end(int wait_status)
{
    return WIFSIGNALED(wait_status) ? format("was killed by signal %d", WTERMSIG(wait_status))
                                    : format("exited with status %d", WEXITSTATUS(wait_status));
}
