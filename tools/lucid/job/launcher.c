// Finds mpiexec's supervisor, which ps shows as lucid-keeper, and its socket through /proc.
#include "launcher.h"

#include "common/local_socket.h"
#include "image/files.h"
#include "running_job.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool is_supervisor(pid_t pid)
{
    scoped char *name = read_text(proc_path(pid, "comm"));
    return strcmp(name, "lucid-keeper\n") == 0;
}

pid_t supervisor_below(pid_t pid)
{
    scoped struct process_status *below = list_processes(pid);
    const struct process_status *oldest = below;
    while (oldest->pid && !is_supervisor(oldest->pid))
        oldest++;
    return oldest->pid;
}

pid_t find_supervisor(pid_t pid)
{
    const pid_t below = pid ? supervisor_below(pid) : 0;
    while (!below && pid > 0 && !is_supervisor(pid))
        pid = process_status(pid).parent;
    return below ? below : pid;
}

uint64_t socket_of(pid_t pid)
{
    scoped char *sockets = read_text(proc_path(pid, "net/unix"));
    for_each_number (fd, proc_path(pid, "fd")) {
        char link[PATH_MAX];
        uint64_t inode;
        if (sscanf(read_link(proc_path(pid, "fd/%d", *fd), link), "socket:[%lu]", &inode) != 1)
            continue;
        scoped char *words = format(" %lu @lucid-", inode);
        const char *line = strstr(sockets, words);
        if (line)
            return strtoull(line + strlen(words), NULL, 16);
    }
    return 0;
}

int ask_supervisor(pid_t pid, enum boot_request_kind kind, int attached)
{
    static pid_t last_parent; // the search is slow, and one node's ranks share the result
    static uint64_t name;
    scoped char *status = read_text(proc_path(pid, "status"));
    const pid_t parent = (pid_t)number_after(status, "PPid:", 10);
    if (parent != last_parent || !is_supervisor(parent))
        name = socket_of(find_supervisor((pid_t)number_after(status, "Tgid:", 10)));
    last_parent = parent;
    const struct boot_request request = {BOOT_VERSION, kind, .value = pid};
    const int connection = name ? local_connect(name) : -1;
    if (connection < 0 || local_send(connection, &request, sizeof request, attached))
        return connection;
    close(connection);
    return -1;
}
