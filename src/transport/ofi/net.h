// The network transport, as the layers above see it.
//
// To them a process on another host is like any other: they write packets into a ring, and read
// packets from one. Both rings are in this process, and the network keeps each in step with its
// twin at the other end. A packet keeps its cell until the receiver has consumed it. That is the
// flow control, and it lets a checkpoint drop all connections: what was on its way is sent again.
#pragma once

#include "transport/shm/ring.h"

// Set for good by net_start. Only a hint, where it is read with no lock.
extern _Atomic bool net_is_on in_this_library;

// Opens the network, unless that was done. Returns NULL, or a sentence that says what is wrong.
const char *net_start(void);
// If set, net_start calls it first.
extern void (*net_before_start)(void);

// After MPI_Finalize or MPI_Session_finalize, which an exit handler may have called.
void net_notice_finalize(void);

// Around a checkpoint. In between, the process has no socket or thread of the network's.
void net_pause(void);
void net_resume(void);

// ring_open, for a process that is not near.
void net_open_ring(struct ring_writer *writer, int process, int channel);

// Sends and receives what can be now, and returns whether anything moved. While nobody calls it,
// the thread `lucid-network` does the same.
bool net_poll(void);
// For a thread that has been polling, and is about to sleep.
void net_hand_over(void);

// Whether all that this process has sent has reached the receivers' rings, and they need no further
// word from it. If not, it asks, and wakes the process when an answer comes.
bool net_has_delivered(void);
// Whether nothing that this process has started is still on its way, and no room in a ring is about
// to come back. It becomes true within a second or so of the last traffic.
bool net_is_quiet(void);
// Before the last meeting through another launcher than ours. After it that launcher answers no
// question, and does not say who has ended; so silence is no longer a fault.
void net_take_leave(void);

// A copy from the private memory of a process that is not near. The program there need not be in
// MPI.
struct fetch;
enum fetch_state { FETCH_UNDER_WAY, FETCH_DONE, FETCH_FAILED };

// NULL if the provider cannot do it. The process is woken when it ends.
struct fetch *net_fetch(int process, void *local, uintptr_t remote, int64_t bytes);
// Frees the fetch, unless it is under way. After a failure, use messages.
enum fetch_state net_fetch_collect(struct fetch *fetch);
