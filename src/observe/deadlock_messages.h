// Finding a deadlock in a job on several nodes: what they say to each other, in asides.
//
// Once a node has ranks that have long been blocked, the lowest of them posts their notices to rank
// 0. That keeps copies of all, and makes the proof from those, whatever its program is doing.
#pragma once

#include "observe/deadlock.h"

enum { COORDINATOR = 0, MOST_RANGES = 8, LARGEST_DEADLOCK_MESSAGE = 15 << 10 };

enum deadlock_message_kind {
    DEADLOCK_UPDATE,
    DEADLOCK_REQUEST,
    DEADLOCK_RESULT,
    DEADLOCK_FRAGMENT
};

// A copy of a rank's notice. Rescuers that do not fit are rounded up, which can only delay a proof.
struct status_copy {
    uint64_t generation, polls;
    int32_t rank, range_count;
    struct rank_range {
        int32_t first, last, stride;
    } wait_for[MOST_RANGES];
};

enum { COPIES_PER_UPDATE = (LARGEST_DEADLOCK_MESSAGE - 16) / sizeof(struct status_copy) };

// From a node to the judge.
struct status_update {
    uint32_t kind, count;
    uint64_t round; // the newest summons that had been heard before the notices were read
    struct status_copy copies[COPIES_PER_UPDATE];
};

static inline size_t update_size(const struct status_update *update)
{
    return offsetof(struct status_update, copies) + update->count * sizeof(struct status_copy);
}

// From the judge, which has a suspicion: send a bulletin now, and after each further check.
struct status_request {
    uint32_t kind, unused;
    uint64_t round;
};

// From the judge, to the lowest deadlocked rank of a node.
struct deadlock_result {
    uint32_t kind;
    int32_t reporter; // the rank that is to tell the user
    int32_t parts;    // how many other nodes send it theirs
    uint64_t stuck[(LARGEST_DEADLOCK_MESSAGE - 16) /
                   sizeof(uint64_t)]; // the first 120,000 ranks are named
};

static inline size_t result_words(void)
{
    return min64((int64_t)rank_set_words(boot.size),
                 length_of(((struct deadlock_result *)0)->stuck));
}

static inline size_t result_size(void)
{
    return offsetof(struct deadlock_result, stuck) + result_words() * sizeof(uint64_t);
}

// To the speaker: part of what `lucid part queues` wrote.
struct part_fragment {
    uint32_t kind, size;
    uint64_t offset, whole_size;
    char bytes[LARGEST_DEADLOCK_MESSAGE - 24];
};

// The handlers run under the message lock, which guards the state of the protocol. This macro holds
// the lock to the end of the block. The functions below need it too.
void message_lock(void);
void message_unlock(const int *unused);
#define WITH_MESSAGE_LOCK() \
    const int locked_ __attribute__((cleanup(message_unlock), unused)) = (message_lock(), 0)

// Sends a copy to any rank, even this one, and wakes no thread there. It may be lost or overtaken.
void deadlock_send(int rank, const void *message, size_t size);
// Whether the launcher has said so. If it has not, this asks it again in the background.
bool rank_is_known_to_have_ended(int rank);
// Returns true exactly once, after a result has arrived.
bool deadlock_take_result(void);

// The handlers return false for a malformed message.
bool coordinator_handle_update(int from, const struct status_update *update, size_t size);
bool deadlock_handle_request(const struct status_request *request, size_t size);
bool deadlock_handle_result(const struct deadlock_result *result, size_t size);
bool deadlock_handle_fragment(int from, const struct part_fragment *fragment, size_t size);
