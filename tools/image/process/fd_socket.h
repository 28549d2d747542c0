// Copies descriptors out of a stopped process, over a local socket since containers forbid
// pidfd_getfd. These functions call give_up on failure.
#pragma once

#include "image/arch/tracee.h"

struct fd_socket {
    struct tracee *tracee;
    uint64_t buffer;  // from tracee_map_buffer; the caller may use it too
    int ours, theirs; // the two ends of the socket
};

struct fd_socket fd_socket_open(struct tracee *tracee);
// Returns our own copy of the process's descriptor `fd`.
int fd_socket_take(const struct fd_socket *fd_socket, int fd);
void fd_socket_close(const struct fd_socket *fd_socket);
