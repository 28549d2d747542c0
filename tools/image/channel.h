// Lends a held process some memory for the arguments of system calls, and gets descriptors out of
// it. They come by a socket, since containers forbid pidfd_getfd. All of these give up if they
// cannot.
#pragma once

#include "tracee.h"

enum { CHANNEL_ROOM = 2 * PAGE };

struct channel {
    struct tracee *tracee;
    uint64_t room; // the address of that memory
    int ours, theirs;
};

struct channel channel_open(struct tracee *tracee);
// Returns our own copy of its descriptor.
int channel_take(const struct channel *channel, int fd);
void channel_close(const struct channel *channel);
