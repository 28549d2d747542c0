// Locks on ranges of a file that rank 0 grants by message. Atomic mode uses them where the file
// system has no locks, or has some that other hosts do not see.
#pragma once

#include "io/file.h"

// A request for a lock, and later for its release.
struct range_claim {
    int64_t start, end;
    int tag; // of the answers, and its name among the claims of its rank
    bool writing, releases;
};

// Collective, as the file enters atomic mode. Sets file->range_locks if it needs them.
int range_locks_open(struct file *file);
// After a call that shows all ranks to be done with them.
void range_locks_close(struct file *file);

struct range_claim range_claim_of(int64_t start, int64_t end, bool writing);
// Sends a claim, which stays in place until both requests are complete. It is then granted.
int range_locks_ask(struct file *file, const struct range_claim *claim, struct request **sent,
                    struct request **granted);
// Does the same, and waits.
int range_locks_await(struct file *file, const struct range_claim *claim);
