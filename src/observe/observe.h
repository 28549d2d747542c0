// What the files of this layer share.
#pragma once

#include "core/observer.h"
#include "transport/shm/mailbox.h"

// blocked.c: says in the notice whether this process is blocked, and on whom.
void blocked_dozing(const struct wait *wait, uint32_t ticket);
void blocked_roused(void);

// deadlock.c: for a thread of a blocked process, one at a time. Returns whether there is a proof,
// of which the caller is to tell.
bool deadlock_look(const struct wait *wait);
void deadlock_announce(void);
bool is_lowest_blocked_neighbour(void);

// bulletin.c: deadlock_look, for a job on several nodes.
bool bulletins_post(const struct wait *wait);
// picture.c: returns whether this rank is the one to speak. It may give a file for lucid_run.
bool pictures_exchange(int *file);

// gather.c: all ranks call it, with their recordings closed. Returns whether all is well.
bool recordings_gather(struct comm *world);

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

// gather.c: an empty set with room for the number of each node. The caller frees it.
uint64_t *node_set_create(void);

// rescuers.c: adds every rank whose doings could end the wait. False if something else could too.
bool rescuers_of(const struct wait *wait, const struct call *call, uint64_t *set);
