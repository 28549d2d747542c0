// Parses the list of watched descriptors in the fdinfo of an epoll instance.
#pragma once

#include "image/files.h"

#include <stdio.h>
#include <sys/epoll.h>

struct epoll_watch {
    int fd;
    struct epoll_event event;
};

// Reads one entry and advances `*details` past it. Returns false at the end.
static inline bool next_epoll_watch(const char **details, struct epoll_watch *watch)
{
    uint32_t events;
    uint64_t data;
    *details = find_line(*details, "tfd:");
    if (!*details || sscanf(*details, "%d events: %x data: %lx", &watch->fd, &events, &data) != 3)
        return false;
    watch->event = (struct epoll_event){events, {.u64 = data}};
    return true;
}
