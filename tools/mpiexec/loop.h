// The descriptors that the keeper's main thread waits for.
#pragma once

#include <stdint.h>

struct watch {
    int fd;
    void (*ready)(void *owner);
    void *owner;
    uint32_t events; // those of epoll that are asked for now
};

// Returns a descriptor that is readable when loop_poll has work.
int loop_start(void);
void loop_poll(void);

// With no events the watch is forgotten, which it must be before its descriptor closes.
void loop_watch(struct watch *watch, uint32_t events);
