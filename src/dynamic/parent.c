// The children's side of a spawn, and the ending of connections.
#include "boot/boot.h"
#include "coll/coll.h"
#include "comm/comm_api.h"
#include "comm/create.h"
#include "comm/start.h"
#include "core/progress.h"
#include "dynamic/aside.h"
#include "dynamic/dynamic_api.h"
#include "dynamic/meet.h"
#include "dynamic/watch.h"
#include "mpit/events.h"

#include <stdio.h>
#include <string.h>

static int call_parents(void *socket)
{
    return meeting_call(boot.parent_port, -1, socket);
}

static int meet_parents(void)
{
    if (!boot.parent_port)
        return MPI_SUCCESS;
    struct meeting meeting = meeting_begin(ROLE_CHILD);
    const int error = boot.rank == 0 ? run_aside(call_parents, &meeting.socket) : 0;
    if (error)
        meeting.error = error_set(MPI_ERR_SPAWN, "cannot reach the job that spawned this one: %s",
                                  strerror(error));
    struct comm *parents = NULL;
    TRY(meeting_hold(predefined(MPI_COMM_WORLD), 0, meeting, &parents));
    snprintf(parents->name, sizeof parents->name, "MPI_COMM_PARENT");
    store_relaxed(&comm_to_parents, parents);
    return MPI_SUCCESS;
}

static void leave_connections(void)
{
    watches_end(NULL);
}

before_main static void join_world_model(void)
{
    world_hooks = (struct world_hooks){.started = meet_parents, .stopping = leave_connections};
}

int lu_comm_get_parent(struct comm **parent)
{
    *parent = load_relaxed(&comm_to_parents);
    return MPI_SUCCESS;
}

int lu_comm_disconnect(struct comm **comm)
{
    if (object_is_predefined(*comm))
        return error_set(MPI_ERR_COMM, "comm is %s; it must be one that the program made",
                         (*comm)->name);
    // The first barrier is watched. Nobody passes the second before both roots have said goodbye.
    TRY(coll_barrier(*comm));
    watches_end(*comm);
    TRY(coll_barrier(*comm));
    core_notice_crowding();
    counter_add(disconnections, 1);
    event_raise(disconnected, NULL, (*comm)->id);
    return lu_comm_free(comm);
}
