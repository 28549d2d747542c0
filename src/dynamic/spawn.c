// The parents' side of a spawn: the root orders a job from the launcher, and waits for its call.
#include "boot/boot.h"
#include "coll/coll.h"
#include "common/boot_protocol.h"
#include "common/local_socket.h"
#include "dynamic/aside.h"
#include "dynamic/dynamic_api.h"
#include "dynamic/meet.h"
#include "dynamic/order.h"
#include "mpit/counters.h"
#include "object/scoped.h"

#include "common/standard_streams.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// The arguments that count only at the root.
struct spawn {
    int count;
    const char *const *commands;
    char ***argvs;
    const int *maxprocs;
    struct info *const *infos;
};

// For one program, what everyone needs to fill in the error codes.
struct tally {
    int asked, ordered;
};

struct launch {
    int order, socket;
    struct boot_spawned answer;
};

static int launch_and_listen(void *argument)
{
    struct launch *launch = argument;
    const uint64_t port = local_random_name();
    const int listener = local_listen(port);
    if (listener < 0)
        return errno;
    const int error = boot_spawn(launch->order, port, &launch->answer)
                          ? meeting_answer(listener, &launch->socket)
                          : ECHILD;
    close(listener);
    return error;
}

static int launch_job(FILE *order, int *socket)
{
    struct launch launch = {.order = fileno(order), .socket = -1};
    const int error = fflush(order) ? errno : run_aside(launch_and_listen, &launch);
    *socket = launch.socket;
    if (error == ECHILD)
        return error_set(MPI_ERR_SPAWN, "the new job did not start: %.400s", launch.answer.problem);
    if (error == ECONNABORTED)
        return error_set(MPI_ERR_SPAWN, "the new job did not join its parents; it must call "
                                        "MPI_Init, with the same release of Lucid");
    return error ? error_set(MPI_ERR_SPAWN, "cannot start a job: %s", strerror(error))
                 : MPI_SUCCESS;
}

static int write_order(FILE *order, const struct spawn *spawn, struct tally *tallies)
{
    bool any = false;
    for (int i = 0; i < spawn->count; i++) {
        const struct spawn_program program = {spawn->commands[i],
                                              spawn->argvs ? spawn->argvs[i] : NULL,
                                              spawn->maxprocs[i], spawn->infos[i]};
        TRY(order_add(order, &program, &tallies[i].ordered));
        any |= tallies[i].ordered > 0;
    }
    return any ? MPI_SUCCESS
               : error_set(MPI_ERR_SPAWN,
                           "maxprocs and the info key \"soft\" leave no rank to start");
}

static int start_children(const struct spawn *spawn, struct tally *tallies, int *socket)
{
    if (spawn->count < 1)
        return error_set(MPI_ERR_ARG, "count is %d; it must be 1 or more", spawn->count);
    if (!spawn->commands || !spawn->maxprocs)
        return error_set(MPI_ERR_ARG, "%s is NULL; the root needs it",
                         spawn->commands ? "array_of_maxprocs" : "array_of_commands");
    for (int i = 0; i < spawn->count; i++)
        tallies[i].asked = spawn->maxprocs[i];
    streams_reserve();
    const int file = memfd_create("lucid-spawn", MFD_CLOEXEC);
    FILE *order = file < 0 ? NULL : fdopen(file, "w");
    if (!order) {
        const int error = error_set(MPI_ERR_SPAWN, "cannot write the order: %s", strerror(errno));
        close(file);
        return error;
    }
    int error = write_order(order, spawn, tallies);
    if (!error)
        error = launch_job(order, socket);
    fclose(order);
    return error;
}

static int spawn_job(const struct spawn *spawn, int root, struct comm *comm,
                     struct comm **intercomm, int *errcodes)
{
    struct meeting meeting = meeting_begin(ROLE_PARENT);
    int count = (int)max64(spawn->count, 0);
    TRY(coll_bcast(comm, &count, sizeof count, root));
    scoped struct tally *tallies = allocate_array(count, sizeof *tallies);
    if (!tallies)
        return error_no_memory();
    if (comm->rank == root)
        meeting.error = start_children(spawn, tallies, &meeting.socket);
    TRY(coll_bcast(comm, tallies, count * (int64_t)sizeof *tallies, root));
    const int error = meeting_hold(comm, root, meeting, intercomm);
    for (int i = 0; errcodes && i < count; i++)
        for (int rank = 0; rank < tallies[i].asked; rank++)
            *errcodes++ = !error && rank < tallies[i].ordered ? MPI_SUCCESS : MPI_ERR_SPAWN;
    if (!error && comm->rank == root)
        counter_add(ranks_spawned, (*intercomm)->peer_count);
    return error;
}

int lu_comm_spawn(const char *command, char **argv, int maxprocs, struct info *info, int root,
                  struct comm *comm, struct comm **intercomm, int *array_of_errcodes)
{
    const struct spawn spawn = {1, &command, &argv, &maxprocs, &info};
    return spawn_job(&spawn, root, comm, intercomm, array_of_errcodes);
}

int lu_comm_spawn_multiple(int count, char **array_of_commands, char ***array_of_argv,
                           const int *array_of_maxprocs, struct info *const *array_of_info,
                           int root, struct comm *comm, struct comm **intercomm,
                           int *array_of_errcodes)
{
    const struct spawn spawn = {count, (const char *const *)array_of_commands, array_of_argv,
                                array_of_maxprocs, array_of_info};
    return spawn_job(&spawn, root, comm, intercomm, array_of_errcodes);
}
