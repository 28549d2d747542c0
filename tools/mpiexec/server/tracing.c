// Reads ranks' memory on behalf of `lucid`. This gives the requester no new privilege: it is the
// job's own user, and could have us spawn any program.
#include "common/local_socket.h"
#include "image/files.h"
#include "mpiexec/job.h"
#include "mpiexec/run_lucid.h"
#include "mpiexec/server/services.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static bool is_rank(pid_t pid)
{
    for_each_job (job)
        for_each_rank (rank, job)
            if (rank->client &&
                (rank->adopted ? local_peer_pid(STDIN_FILENO) : rank->program_pid) == pid)
                return true;
    return false;
}

void tracing_lend_memory(int socket, pid_t pid)
{
    errno = ESRCH;
    const int memory = is_rank(pid) ? open(proc_path(pid, "mem"), O_RDWR | O_CLOEXEC) : -1;
    local_send(socket, &(int32_t){memory < 0 ? errno : 0}, sizeof(int32_t), memory);
    close(memory);
    close(socket);
}

void tracing_backtrace(int socket, pid_t thread, int output)
{
    char id[16];
    snprintf(id, sizeof id, "%d", thread);
    const struct words arguments = {(char *[]){"backtrace", id}, 2};
    run_lucid(&arguments, format(BOOT_BACKTRACE_VARIABLE "=1"), -1, output);
    close(output);
    close(socket);
}
