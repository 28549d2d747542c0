// MPI_Comm_join: two processes that share a socket of their own agree on a local one to meet on.
#include "boot/boot.h"
#include "common/local_socket.h"
#include "dynamic/aside.h"
#include "dynamic/dynamic_api.h"
#include "dynamic/meet.h"
#include "object/error.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct joining {
    int stream; // the program's socket
    int socket; // ours; -1 if the two cannot meet
};

// Sends one word and receives one, and not a byte more. Returns an errno.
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

// Both listen and each tries the other, so both know whether they can meet before either waits.
static int arrange(struct joining *joining, uint64_t ours, int listener)
{
    uint64_t theirs = 0, they_reach_us = false;
    int error = swap_words(joining->stream, ours, &theirs);
    if (error)
        return error;
    const int trial = boot_dial(theirs);
    close(trial);
    error = swap_words(joining->stream, trial >= 0, &they_reach_us);
    if (error || trial < 0 || !they_reach_us)
        return error;
    if (ours < theirs)
        return meeting_call(theirs, -1, &joining->socket);
    close(local_accept(listener)); // their trial
    return meeting_answer(listener, &joining->socket);
}

static int find_partner(void *argument)
{
    const uint64_t name = local_random_name();
    const int listener = local_listen(name);
    if (listener < 0)
        return errno;
    const int error = arrange(argument, name, listener);
    close(listener);
    return error;
}

int lu_comm_join(int fd, struct comm **intercomm)
{
    struct comm *self = predefined(MPI_COMM_SELF);
    if (!self)
        return error_set(MPI_ERR_OTHER, "this call belongs between MPI_Init and MPI_Finalize");
    struct meeting meeting = meeting_begin(ROLE_JOINING);
    struct joining joining = {.stream = fd, .socket = -1};
    const int error = run_aside(find_partner, &joining);
    if (error)
        return error_set(MPI_ERR_OTHER,
                         "fd is %d: %s; it must be a socket whose other end calls MPI_Comm_join",
                         fd, strerror(error));
    if (joining.socket < 0) // another machine or user: the standard asks for MPI_COMM_NULL
        return MPI_SUCCESS;
    meeting.socket = joining.socket;
    return meeting_hold(self, 0, meeting, intercomm);
}
