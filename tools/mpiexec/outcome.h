// How the job ended: the first failure's exit status, and the one line that explains it.
#pragma once

#include <stdbool.h>

enum { EXIT_HOST_LOST = 69 }; // EX_UNAVAILABLE

struct outcome {
    // Sequentially consistent and set last: the supervisor may read as a checkpoint worker writes.
    _Atomic bool failed;
    bool rank_was_killed;          // the first failure was a rank that a signal killed
    _Atomic bool supervisor_stays; // the supervisor has finished the job, but cannot exit yet
    char lost_host[256];           // the host whose loss was the first failure, or empty
    int status;
    char line[1024]; // may be empty
};

// In shared memory. The supervisor and its checkpoint worker write it; the front process reads it.
extern struct outcome *outcome;

// Records a failure, unless one has been recorded already.
void outcome_fail(int status, const char *pattern, ...) __attribute__((format(printf, 2, 3)));

// Records that a signal told the launcher itself to stop.
void outcome_interrupted(int signal);

// Says how a process ended, as in "exited with status 3". The caller frees the text.
char *describe_end(int wait_status);
