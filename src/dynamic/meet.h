// How two groups that share no communicator come to share one.
//
// Their roots find each other on a local socket, hand over their jobs' shared memory, and so get a
// communicator of two. With that as the bridge, the rest is MPI_Intercomm_create.
#pragma once

#include "core/comm.h"

// Tools see these numbers, in the event lucid_connected.
enum role { ROLE_PARENT, ROLE_CHILD, ROLE_ACCEPTING, ROLE_CONNECTING, ROLE_JOINING };

struct meeting {
    enum role role;
    int64_t timer;
    // Only at the root:
    int socket; // to the other root; -1 until there is one
    int error;  // what went wrong before that
};

struct meeting meeting_begin(enum role role);

// Each of these blocks, and gives a socket on which both roots are sure to go on, or an errno.
// A caller that has given up is ECONNABORTED. A negative time is no limit.
int meeting_answer(int listener, int *socket);
int meeting_call(uint64_t name, int64_t nanoseconds, int *socket);

// Collective over `comm`. It uses up the socket, and all return the root's error.
int meeting_hold(struct comm *comm, int root, struct meeting meeting, struct comm **intercomm);
