// What the parts of the network share. Private to the transport.
#pragma once

#include "base/lock.h"

// It guards all of the transport, at any thread level, and may be taken under a channel's.
extern struct lock net_lock;
// False before the start, and around a checkpoint.
extern bool net_is_open;

// See net_take_leave.
extern bool net_has_taken_leave;

// For tools. They change under the lock.
struct net_counts {
    _Atomic uint64_t peers, look_ups, messages, bytes, fetched_bytes, dropped;
};

extern struct net_counts net_counts;
