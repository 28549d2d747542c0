// What a job is to run, as the command line or a spawn order gives it.
#pragma once

#include "common.h"

#include <stdbool.h>

// Linux allows no more processes than this.
enum { MOST_RANKS = 1 << 22 };

// One of the programs of a job. On the command line, colons separate them.
struct program {
    int ranks;
    bool has_ended; // before the checkpoint that is being restarted, so nothing is started

    char *directory; // NULL for the launcher's own
    struct words arguments;
    struct words environment; // NAME=VALUE; a later one wins
};

struct programs {
    struct program *items;
    int count;
};

// Appends a program of one rank.
struct program *programs_add(struct programs *programs);

// Reads a spawn order (see boot/protocol.h), and closes it. Returns false if it is malformed.
bool programs_read(struct programs *programs, int order);

long programs_ranks(const struct programs *programs);
void programs_free(struct programs *programs);
