// Keeps new descriptors off the numbers of the standard streams. If the program has closed one and
// a socket or a file took its number, whatever the program then printed would go there.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

// Returns the lowest of 0, 1 and 2 that is closed, or -1.
static inline int first_closed_stream(void)
{
    struct pollfd streams[] = {{.fd = STDIN_FILENO}, {.fd = STDOUT_FILENO}, {.fd = STDERR_FILENO}};
    if (poll(streams, STDERR_FILENO + 1, 0) > 0)
        for (int number = 0; number <= STDERR_FILENO; number++)
            if (streams[number].revents & POLLNVAL)
                return number;
    return -1;
}

// Call it before anything that opens a descriptor. Each closed stream gets a placeholder on which
// its reads or writes still fail with EBADF, and which the program's children do not inherit.
static inline void streams_reserve(void)
{
    enum { GRACE_MICROSECONDS = 10000 };
    const int saved = errno;
    if (first_closed_stream() >= 0) {
        usleep(GRACE_MICROSECONDS); // another thread may be about to reopen the stream
        for (int number; (number = first_closed_stream()) >= 0;) {
            const int mode = number == STDIN_FILENO ? O_WRONLY : O_RDONLY;
            int placeholder = open("/dev/null", mode | O_CLOEXEC);
            if (placeholder < 0)
                placeholder = open("/", O_RDONLY | O_CLOEXEC);
            if (placeholder > STDERR_FILENO)
                close(placeholder);
            if (placeholder != number)
                break;
        }
    }
    errno = saved;
}
