// Attaches this process to other jobs, through their shared memory or the network.
#include "comm/introduce.h"

#include "base/fatal.h"
#include "boot/boot.h"
#include "common/local_socket.h"
#include "core/network.h"
#include "core/progress.h"
#include "object/error.h"
#include "transport/shm/shm.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

bool job_send(int socket, uint64_t job)
{
    const struct job_label label = shm_job_label(job);
    return local_send(socket, &label, sizeof label, shm_job_descriptor(job));
}

// Only jobs of the same mpiexec can meet over the network: they share addresses and a secret.
static bool attach(struct job_label label, int segment)
{
    if (label.id == boot.job_id)
        return true;
    if (label.universe && label.universe == boot.universe &&
        (label.uses_network || boot_is_networked())) {
        WITHOUT_CALL_LOCK();
        const char *problem = network_start();
        if (problem)
            fatal(1, "%s", problem);
        shm_attach_job(label, -1);
        return true;
    }
    errno = EXDEV;
    if (segment < 0 || !label.is_on_one_node || boot.nodes)
        return false;
    shm_attach_job(label, segment);
    links_release_ended_jobs();
    core_check_oversubscription();
    return true;
}

bool job_receive(int socket)
{
    struct job_label label;
    int segment;
    if (!local_receive(socket, &label, sizeof label, &segment))
        return false;
    const bool is_attached = attach(label, segment);
    if (segment >= 0)
        close(segment);
    return is_attached;
}

const char *job_explain(int error)
{
    return error == EXDEV ? "a job on several hosts can meet only those of its own mpiexec"
                          : strerror(error);
}

// The members of a job usually have consecutive ranks. Sending a job twice does no harm.
static void send_jobs(int caller, void *argument)
{
    const struct group *group = argument;
    uint64_t last = 0;
    for (int rank = 0; rank < group->size; rank++) {
        const uint64_t job = process_id_of(group_process(group, rank)).job;
        if (job != last && !job_send(caller, job))
            return;
        last = job;
    }
}

int introduction_open(struct introduction *introduction, struct group *group)
{
    if (process_count() == boot.size)
        return MPI_SUCCESS;
    introduction->name = local_random_name();
    introduction->responder = (struct responder){.respond = send_jobs, .argument = group};
    if (responder_start(&introduction->responder, introduction->name))
        return MPI_SUCCESS;
    return error_set(MPI_ERR_OTHER, "cannot open a socket for the other group: %s",
                     strerror(errno));
}

void introduction_close(struct introduction *introduction)
{
    responder_stop(&introduction->responder);
}

int introduction_accept(uint64_t name)
{
    const int socket = boot_connect(name);
    while (socket >= 0 && job_receive(socket))
        ;
    const int reason = errno;
    close(socket);
    if (reason == EPIPE) // the end of the list
        return MPI_SUCCESS;
    return error_set(MPI_ERR_OTHER, "cannot reach the other group's jobs: %s", job_explain(reason));
}
