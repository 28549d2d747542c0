// The provider's sockets: room for them under the limit on descriptors, and closing stale ones.
#include "internal.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

// Two ranks that connect to each other at the same time have two sockets for a while.
enum { FOR_EACH_PEER = 2, FOR_ENDPOINT = 64 };

// Descriptors are given out from the lowest, so the highest is the last to be taken.
static bool is_reached(rlim_t limit)
{
    return fcntl((int)limit - 1, F_GETFD) >= 0;
}

static bool has_one_left(int open_descriptor)
{
    const int copy = fcntl(open_descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (copy >= 0)
        close(copy);
    return copy >= 0 || errno != EMFILE;
}

// The soft limit does not go straight to the hard one, which may be a billion: children inherit it,
// and some close every number below it.
bool descriptors_make_room(void)
{
    static rlim_t added;
    const rlim_t needed = FOR_ENDPOINT + FOR_EACH_PEER * (rlim_t)process_count();
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit))
        return true;
    const bool is_full = is_reached(limit.rlim_cur);
    if (limit.rlim_cur == limit.rlim_max)
        return !is_full || has_one_left((int)limit.rlim_cur - 1);
    const rlim_t more = is_full ? needed : needed - added;
    added = needed;
    if (more) {
        limit.rlim_cur +=
            more < limit.rlim_max - limit.rlim_cur ? more : limit.rlim_max - limit.rlim_cur;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    return true;
}

static bool is_stream_at(int fd, const void *address, size_t bytes)
{
    struct sockaddr_storage name;
    socklen_t size = sizeof name;
    int type;
    return getsockname(fd, (struct sockaddr *)&name, &size) == 0 && size == bytes &&
           memcmp(&name, address, bytes) == 0 &&
           getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
           type == SOCK_STREAM;
}

// libfabric's TCP providers forget a connection that they have accepted but not yet heard from. Its
// socket outlives the endpoint, and would make every checkpoint fail.
void stale_sockets_close(const void *address, size_t bytes)
{
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return;
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        const int fd = (int)strtol(entry->d_name, NULL, 10);
        if (*entry->d_name != '.' && is_stream_at(fd, address, bytes))
            close(fd);
    }
    closedir(descriptors);
}
