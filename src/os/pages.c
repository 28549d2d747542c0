// Checks the pages of a program's buffer before the kernel or a network adapter uses it.
#include "os/os.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static uintptr_t next_page(uintptr_t address)
{
    return (address | (getpagesize() - 1)) + 1;
}

void pages_touch_for_writing(void *start, size_t bytes)
{
    for (uintptr_t at = (uintptr_t)start; at - (uintptr_t)start < bytes; at = next_page(at))
        atomic_fetch_or_explicit((volatile _Atomic char *)at, 0, memory_order_relaxed);
}

bool pages_are_readable(const void *start, size_t bytes)
{
    const int saved = errno;
    const size_t lead = (uintptr_t)start % getpagesize();
    const bool is_readable =
        madvise((void *)((uintptr_t)start - lead), lead + bytes, MADV_POPULATE_READ) == 0;
    const bool is_answered = is_readable || madvise(NULL, 0, MADV_POPULATE_READ) == 0;
    errno = saved;
    if (is_answered)
        return is_readable;
    for (uintptr_t at = (uintptr_t)start; at - (uintptr_t)start < bytes; at = next_page(at))
        (void)*(const volatile char *)at;
    return true;
}
