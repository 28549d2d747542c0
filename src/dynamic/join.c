// MPI_Comm_join: two processes use the program's socket to set up a local socket between them.
#include "boot/boot.h"
#include "common/local_socket.h"
#include "dynamic/dynamic_api.h"
#include "dynamic/handshake.h"
#include "object/error.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct joining {
    int stream;            // the program's socket
    uint64_t ours, theirs; // the names of the two processes' listeners
    bool can_connect;
};

// Sends one word and receives one, leaving any later bytes to the program. Returns an errno.
static int swap_words(int stream, uint64_t ours, uint64_t *theirs)
{
    for (size_t sent = 0, received = 0; received < sizeof ours;) {
        const bool sending = sent < sizeof ours;
        const ssize_t moved =
            sending ? send(stream, (char *)&ours + sent, sizeof ours - sent, MSG_NOSIGNAL)
                    : recv(stream, (char *)theirs + received, sizeof ours - received, 0);
        if (moved > 0)
            *(sending ? &sent : &received) += moved;
        else if (moved < 0 && (errno == EAGAIN || errno == EINTR))
            poll(&(struct pollfd){.fd = stream, .events = sending ? POLLOUT : POLLIN}, 1, -1);
        else
            return moved == 0 ? ECONNRESET : errno;
    }
    return 0;
}

// Each process tries the other's listener, so both know that they can connect before either blocks.
static int negotiate(void *argument)
{
    struct joining *joining = argument;
    int error = swap_words(joining->stream, joining->ours, &joining->theirs);
    if (error)
        return error;
    const int trial = boot_connect(joining->theirs);
    close(trial);
    uint64_t they_reach_us = false;
    error = swap_words(joining->stream, trial >= 0, &they_reach_us);
    joining->can_connect = !error && trial >= 0 && they_reach_us;
    return error;
}

// Returns an errno. Leaves `socket` as it is if the processes cannot reach each other.
static int open_local_socket(int stream, int *socket)
{
    struct joining joining = {.stream = stream, .ours = local_random_name()};
    const int listener = local_listen(joining.ours);
    int error = listener < 0 ? errno : run_in_helper_thread(negotiate, &joining);
    if (joining.can_connect && joining.ours < joining.theirs) {
        error = handshake_connect(joining.theirs, -1, socket);
    } else if (joining.can_connect) {
        close(local_accept(listener)); // discards their trial connection
        error = handshake_accept(listener, socket);
    }
    close(listener);
    return error;
}

int lu_comm_join(int fd, struct comm **intercomm)
{
    struct comm *self = predefined(MPI_COMM_SELF);
    if (!self)
        return error_set(MPI_ERR_OTHER, "this call belongs between MPI_Init and MPI_Finalize");
    struct handshake handshake = handshake_begin(ROLE_JOINING);
    const int error = open_local_socket(fd, &handshake.socket);
    if (error)
        return error_set(MPI_ERR_OTHER,
                         "fd is %d: %s; it must be a socket whose other end calls MPI_Comm_join",
                         fd, strerror(error));
    if (handshake.socket < 0) // another host or user: the standard requires MPI_COMM_NULL
        return MPI_SUCCESS;
    return handshake_finish(self, 0, handshake, intercomm);
}
