// How much memory this process holds, for the tests that bound it.
#pragma once

#include "check.h"

// The memory of a sanitizer or an emulator dwarfs the library's.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || defined(EMULATED)
#define MEMORY_IS_MEASURABLE false
#else
#define MEMORY_IS_MEASURABLE true
#endif

// Private pages, and every shared page that this process has mapped in.
static inline long long resident_bytes(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status);
    long long total = 0;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, "RssAnon:", 8) == 0 || strncmp(line, "RssShmem:", 9) == 0)
            total += strtoll(strchr(line, ':') + 1, NULL, 10) * 1024;
    fclose(status);
    CHECK(total > 0);
    return total;
}
