// Finds mpiexec's node server and its socket through /proc.
#include "launcher.h"

#include "common.h"
#include "common/local_socket.h"
#include "common/scoped.h"
#include "image/files.h"
#include "running_job.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool is_node_server(pid_t pid)
{
    scoped char *name = read_text(proc_path(pid, "comm"));
    return strcmp(name, "lucid-keeper\n") == 0;
}

pid_t node_server_below(pid_t pid)
{
    struct process_status oldest = {0};
    scoped int *all = list_numbers("/proc");
    for (const int *other = all; *other >= 0; other++) {
        if (!is_node_server(*other) || !descends_from(*other, pid))
            continue;
        const struct process_status status = process_status(*other);
        if (!oldest.pid || status.started < oldest.started)
            oldest = status;
    }
    return oldest.pid;
}

pid_t find_node_server(pid_t pid)
{
    const pid_t below = node_server_below(pid);
    while (!below && pid > 0 && !is_node_server(pid))
        pid = process_status(pid).parent;
    return below ? below : pid;
}

uint64_t socket_of(pid_t server)
{
    uint64_t name = 0;
    scoped char *sockets = read_text(proc_path(server, "net/unix"));
    char link[PATH_MAX];
    scoped int *numbers = list_numbers(proc_path(server, "fd"));
    for (const int *fd = numbers; !name && *fd >= 0; fd++) {
        uint64_t inode;
        if (sscanf(read_link(proc_path(server, "fd/%d", *fd), link), "socket:[%lu]", &inode) != 1)
            continue;
        scoped char *words = format(" %lu @lucid-", inode);
        const char *line = strstr(sockets, words);
        name = line ? strtoull(line + strlen(words), NULL, 16) : 0;
    }
    return name;
}

int ask_node_server(pid_t pid, enum boot_request_kind kind, int attached)
{
    static pid_t last_parent; // the search is slow, and one node's ranks share the result
    static uint64_t name;
    scoped char *status = read_text(proc_path(pid, "status"));
    const pid_t parent = (pid_t)number_after(status, "PPid:", 10);
    if (parent != last_parent || !is_node_server(parent)) {
        const pid_t server = find_node_server((pid_t)number_after(status, "Tgid:", 10));
        name = server ? socket_of(server) : 0;
    }
    last_parent = parent;
    const struct boot_request request = {BOOT_VERSION, kind, .value = pid};
    const int connection = name ? local_connect(name) : -1;
    if (connection < 0 || local_send(connection, &request, sizeof request, attached))
        return connection;
    close(connection);
    return -1;
}
