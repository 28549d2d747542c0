// Handing the shared memory of jobs to processes that have not met them.
#include "comm/introduce.h"

#include "boot/boot.h"
#include "boot/local.h"
#include "core/progress.h"
#include "object/error.h"
#include "shm/shm.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

// It travels with the job's memfd.
struct job_label {
    uint64_t id;
    int64_t size;
};

bool job_send(int socket, uint64_t job)
{
    return local_send(socket, &(struct job_label){job, shm_job_size(job)}, sizeof(struct job_label),
                      shm_job_descriptor(job));
}

bool job_receive(int socket)
{
    struct job_label label;
    int segment;
    if (!local_receive(socket, &label, sizeof label, &segment))
        return false;
    shm_attach_job(label.id, (int)label.size, segment);
    close(segment);
    core_notice_crowding();
    return true;
}

// Members of one job mostly stand together; a job that is sent twice does no harm.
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
    const int socket = local_connect(name);
    while (socket >= 0 && job_receive(socket))
        ;
    const int reason = errno;
    close(socket);
    if (reason == EPIPE) // the end of the list
        return MPI_SUCCESS;
    return error_set(MPI_ERR_OTHER, "cannot get at the other group's shared memory: %s",
                     strerror(reason));
}
