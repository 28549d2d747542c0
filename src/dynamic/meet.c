// How two groups that share no communicator come to share one.
#include "dynamic/meet.h"

#include "boot/boot.h"
#include "comm/comm_api.h"
#include "comm/create.h"
#include "comm/failure.h"
#include "comm/group.h"
#include "comm/introduce.h"
#include "common/clock.h"
#include "common/local_socket.h"
#include "dynamic/watch.h"
#include "mpit/events.h"
#include "object/scoped.h"
#include "transport/shm/shm.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

// Jobs share memory only with the same release, since its layout is no part of the ABI.
static const char release[32] = LUCID_MPI_VERSION;

// What a root says of itself.
struct card {
    struct process_id process;
    uint64_t comm_id;
};

struct meeting meeting_begin(enum role role)
{
    return (struct meeting){.role = role, .timer = timer_start(), .socket = -1};
}

// Both return an errno.
static int send_release(int socket)
{
    return local_send(socket, release, sizeof release, -1) ? 0 : errno;
}

static int receive_release(int socket)
{
    char theirs[sizeof release];
    if (!local_receive(socket, theirs, sizeof theirs, NULL))
        return errno;
    return memcmp(theirs, release, sizeof release) == 0 ? 0 : EPROTO;
}

static int keep_unless(int error, int candidate, int *socket)
{
    if (error)
        close(candidate);
    else
        *socket = candidate;
    return error;
}

// The one who answers speaks first, and the caller's reply is its promise not to time out.
int meeting_answer(int listener, int *socket)
{
    const int caller = local_await_caller(listener);
    if (caller < 0)
        return errno;
    return keep_unless(send_release(caller) || receive_release(caller) ? ECONNABORTED : 0, caller,
                       socket);
}

int meeting_call(uint64_t name, int64_t nanoseconds, int *socket)
{
    struct pollfd callee = {.fd = boot_dial(name), .events = POLLIN};
    if (callee.fd < 0)
        return errno;
    const struct timespec limit = {nanoseconds / SECOND, nanoseconds % SECOND};
    int error = ETIMEDOUT;
    if (TEMP_FAILURE_RETRY(ppoll(&callee, 1, nanoseconds < 0 ? NULL : &limit, NULL)) > 0)
        error = receive_release(callee.fd);
    return keep_unless(error ? error : send_release(callee.fd), callee.fd, socket);
}

// The cards go last: once a root has one, the other has attached its job and can take messages.
static int build_bridge(int socket, struct comm *comm, struct comm **bridge)
{
    const struct card ours = {process_id_of(boot.rank), comm_new_id()};
    struct card theirs;
    if (!job_send(socket, boot.job_id) || !job_receive(socket) ||
        !local_send(socket, &ours, sizeof ours, -1) ||
        !local_receive(socket, &theirs, sizeof theirs, NULL))
        return error_set(MPI_ERR_PORT, "cannot connect to the other side: %s", job_explain(errno));
    if (process_from_id(theirs.process) == boot.rank)
        return error_set(MPI_ERR_PORT,
                         "a process cannot connect to itself; the two groups must be disjoint");
    scoped_object struct group *we = NULL, *they = NULL;
    TRY(group_from_range(boot.rank, 1, 1, NULL, &we));
    TRY(group_from_range(process_from_id(theirs.process), 1, 1, NULL, &they));
    const uint64_t id = ours.comm_id > theirs.comm_id ? ours.comm_id : theirs.comm_id;
    return comm_make(id, we, they, comm, bridge);
}

int meeting_hold(struct comm *comm, int root, struct meeting meeting, struct comm **intercomm)
{
    scoped_object struct comm *bridge = NULL;
    struct watch *watch = NULL;
    int error = MPI_SUCCESS;
    if (comm->rank == root) {
        error = meeting.error ? meeting.error : build_bridge(meeting.socket, comm, &bridge);
        // Parents and children have one launcher, which sees to both.
        if (bridge && meeting.role > ROLE_CHILD && group_process(bridge->peers, 0) >= boot.size)
            watch = watch_start(meeting.socket);
        else
            close(meeting.socket);
    }
    error = agree_on_error(comm, error);
    if (!error)
        error = lu_intercomm_create(comm, root, bridge, 0, 0, intercomm);
    watch_assign(watch, error ? NULL : *intercomm);
    timer_stop(connection_time, meeting.timer);
    TRY(error);
    counter_add(connections_made, 1);
    event_raise(connected, NULL, (*intercomm)->id, meeting.role, comm->size,
                (*intercomm)->peer_count);
    return MPI_SUCCESS;
}
