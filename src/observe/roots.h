// Where a tool finds the library's state in a rank's memory. `lucid top` reads it from outside,
// so a job needs no flag and pays nothing, and a rank that computes or is stopped can be seen too.
#pragma once

#include "core/protocol.h"
#include "mpit/settings.h"

// Tells builds apart whose structures differ.
#define ROOTS_LAYOUT                                                                  \
    ((uint64_t)sizeof(struct thread) << 48 ^ (uint64_t)sizeof(struct request) << 36 ^ \
     (uint64_t)sizeof(struct comm) << 24 ^ (uint64_t)sizeof(struct channel) << 12 ^   \
     (uint64_t)sizeof(struct settings))

struct roots {
    char version[16];
    uint64_t layout;
    struct thread *_Atomic *threads;
    struct channel *_Atomic *channels;
    struct object_class *requests, *comms;
    const struct request_type *receive_type;
    struct settings *settings;
};
