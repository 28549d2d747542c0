// Locks on ranges of a file, which rank 0 grants by message. Atomic mode uses them if the file
// system has no locks, or only locks that other hosts do not see. Private to this folder.
#pragma once

#include "io/file.h"

// A request for a lock, and later for its release.
struct range_claim {
    int64_t start, end;
    unsigned id; // unique within its rank
    bool writing, releases;
};

// Collective; call it on entering atomic mode. Sets file->range_locks if fcntl locks do not work.
int range_locks_open(struct file *file);
// Synchronize first, so that no rank still uses the locks.
void range_locks_close(struct file *file);

struct range_claim range_claim_of(int64_t start, int64_t end, bool writing);
// Sends a claim. It has been granted when the request is complete.
int range_locks_ask(struct file *file, const struct range_claim *claim, struct request **granted);
// The blocking form of range_locks_ask.
int range_locks_await(struct file *file, const struct range_claim *claim);
