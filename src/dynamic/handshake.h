// Connects two unrelated groups, for spawn, connect, accept and join. Private to this folder.
//
// The two roots open a local socket, pass each other their jobs' shared memory, and make an
// intercommunicator of just themselves. This "bridge" is the peer_comm of MPI_Intercomm_create.
#pragma once

#include "core/comm.h"

// Tools see these values in the event lucid_connected, so do not reorder them.
enum role { ROLE_PARENT, ROLE_CHILD, ROLE_ACCEPTING, ROLE_CONNECTING, ROLE_JOINING };

struct handshake {
    enum role role;
    int64_t timer;
    // Used only at the root:
    int socket; // to the other root, or -1
    int error;  // an error that kept the root from opening the socket
};

struct handshake handshake_begin(enum role role);

// These open the socket between two roots, and make progress while they wait. Each returns 0 or an
// errno. Accepting gives ECONNABORTED if the other side gave up. A negative timeout means no limit.
int handshake_accept(int listener, int *socket);
int handshake_connect(uint64_t name, int64_t nanoseconds, int *socket);

// Collective over `comm`. Takes ownership of the root's socket. All ranks return the root's error.
int handshake_finish(struct comm *comm, int root, struct handshake handshake,
                     struct comm **intercomm);

// Runs `work` in a new helper thread, while the caller makes progress in wait_until. `work` returns
// 0 or an errno, and so does this function.
int run_in_helper_thread(int (*work)(void *argument), void *argument);
