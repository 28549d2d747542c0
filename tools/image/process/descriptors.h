// Works on the descriptors of a stopped process. These functions use its workspace, and call
// give_up on failure.
#pragma once

#include "image/arch/tracee.h"

// A local socket over which the process sends us descriptors, since containers forbid pidfd_getfd.
struct fd_socket {
    struct tracee *tracee;
    int ours, theirs;   // its two ends
    bool had_workspace; // if not, closing unmaps it, so that an error after that leaves no trace
};

struct fd_socket fd_socket_open(struct tracee *tracee);
// Returns our own copy of the process's descriptor `fd`.
int fd_socket_take(const struct fd_socket *fd_socket, int fd);
void fd_socket_close(const struct fd_socket *fd_socket);

// Calls epoll_ctl with `operation` for each watch in `details`, the saved fdinfo of the epoll
// instance; or just for the descriptor `only`, unless that is -1. Returns 0, or -errno for the
// first unexpected error.
long repeat_epoll_watches(struct tracee *tracee, int epoll, const char *details, int operation,
                          int only);
