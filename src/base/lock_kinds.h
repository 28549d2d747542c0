// The kinds of mutex that a lock can use. With any kind, a zeroed lock is free.
#pragma once

#include "base/lock.h"

struct lock_kind {
    bool (*try)(struct lock *lock);
    void (*acquire)(struct lock *lock);
    void (*release)(struct lock *lock);
};

extern const struct lock_kind futex_kind, fair_kind, pthread_kind, program_kind;

// The functions of the program's own mutex. Each gets the lock's `room`.
struct program_mutex {
    void (*init)(void *room, const char *class_name); // may be NULL
    int (*try)(void *room);
    void (*acquire)(void *room);
    void (*release)(void *room);
};

extern struct program_mutex program_mutex;
