// How the job ended: the first failure's exit status, and the one line that explains it.
#pragma once

#include <stdbool.h>

enum { EXIT_HOST_LOST = 69 }; // EX_UNAVAILABLE

struct verdict {
    // Sequentially consistent, and set last: the keeper may be looking while the worker writes.
    _Atomic bool failed;
    bool rank_was_killed;      // and that was the first failure
    _Atomic bool keeper_stays; // its work for the job is done, but it cannot exit yet
    char lost_host[256];       // if that was
    int status;
    char line[1024]; // may be empty
};

// Shared by the keeper and its worker, which write it, and the front process, which reports it.
extern struct verdict *verdict;

void verdict_create(void);

// Does nothing if there has been a failure already.
void verdict_fail(int status, const char *pattern, ...) __attribute__((format(printf, 2, 3)));

// The launcher itself was told to stop.
void verdict_interrupted(int signal);
