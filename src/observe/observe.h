// What the files of this layer share.
#pragma once

#include "core/observer.h"
#include "shm/mailbox.h"

// Runs `lucid COMMAND -` on this job, and waits for it. What needs debug information or a file
// format is done there, so that the library links only libc. Returns whether it succeeded.
bool observe_run_tool(const char *command);

// blocked.c: says in the notice whether this process is blocked, and on whom.
void blocked_dozing(const struct wait *wait, uint32_t ticket);
void blocked_roused(void);

// deadlock.c: reads the notices. One thread at a time looks; it returns whether it has a proof.
bool deadlock_look(void);
void deadlock_announce(void);

// A set of this job's ranks is a bitmap of so many words.
static inline size_t rank_set_words(int ranks)
{
    return ((size_t)ranks + 63) / 64;
}

static inline void rank_set_add(uint64_t *set, int rank)
{
    set[rank / 64] |= UINT64_C(1) << rank % 64;
}

static inline void rank_set_remove(uint64_t *set, int rank)
{
    set[rank / 64] &= ~(UINT64_C(1) << rank % 64);
}

static inline bool rank_set_has(const uint64_t *set, int rank)
{
    return set[rank / 64] >> rank % 64 & 1;
}

// rescuers.c: adds every rank whose doings could end the wait. False if something else could too.
bool rescuers_of(const struct wait *wait, const struct call *call, uint64_t *set);
