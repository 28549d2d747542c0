// What a job is to run, as the command line or a spawn order gives it.
#pragma once

#include "bytes.h"

#include <stdbool.h>

// Linux allows no more processes than this.
enum { MOST_RANKS = 1 << 22 };

// One of the programs of a job. On the command line, colons separate them.
struct program {
    int ranks;
    const struct host_list *hosts; // on the command line; the programs after it may share it
    char *host;                    // in a spawn order; NULL for any
    char *directory;               // NULL for the launcher's own
    struct words arguments;
    struct words environment; // NAME=VALUE; a later one wins
};

struct programs {
    struct program *items;
    int count;
};

// Appends a program of one rank.
struct program *programs_add(struct programs *programs);

// As a spawn order (see boot/protocol.h), which a NUL follows. Returns false if it is malformed.
bool programs_read(struct programs *programs, const char *order, size_t size);
void programs_write(const struct programs *programs, struct bytes *order);

long programs_ranks(const struct programs *programs);
void programs_free(struct programs *programs);
