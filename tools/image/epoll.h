// What an epoll instance watches, as its fdinfo lists it.
#pragma once

#include "files.h"

#include <stdio.h>
#include <sys/epoll.h>

struct epoll_watch {
    int fd;
    struct epoll_event event;
};

// Moves `*details` past the one that it reads. False if there is none left.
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
