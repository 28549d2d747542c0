// Asides: short messages beside the rings, which need no call of MPI at either end and wake nobody.
// They may be lost, or overtake each other. src/observe finds deadlocks with them.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { LARGEST_ASIDE = 15 << 10 };

// Runs with the network locked, in whichever thread moves the traffic. The bytes are aligned for
// any integer. Returns whether they make sense.
extern bool (*aside_heard)(int process, const void *bytes, size_t size);

// Any thread can lock the network to the end of a block, as the next two need.
void aside_lock(void);
void aside_unlock(const int *unused);
#define WITH_NETWORK_LOCKED() \
    const int network_locked_ __attribute__((cleanup(aside_unlock), unused)) = (aside_lock(), 0)

// To any process of the job, even this one. The bytes are copied.
void aside_send(int process, const void *bytes, size_t size);

// Whether the launcher has said so. If not, it is asked again.
bool peer_is_known_to_have_ended(int process);

// For the transport. They are like fetch_take and fetches_ship.
struct peer;
bool aside_take(struct peer *peer, const char *bytes, size_t size);
bool asides_ship(struct peer *peer, bool *moved);
