// Works on the descriptors of a stopped process.
#include "descriptors.h"

#include "common/local_socket.h"
#include "image/files.h"
#include "image/report.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static _Noreturn void fail(const struct tracee *tracee)
{
    give_up("cannot get a descriptor from %s: %m", tracee->name);
}

struct fd_socket fd_socket_open(struct tracee *tracee)
{
    struct sockaddr_un address;
    socklen_t size = sizeof address;
    const int listener = local_listen(local_random_name());
    if (listener < 0 || getsockname(listener, (struct sockaddr *)&address, &size))
        fail(tracee);
    struct fd_socket fd_socket = {.tracee = tracee, .had_workspace = tracee->workspace};
    fd_socket.theirs = (int)tracee_must(tracee, 0, socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC);
    tracee_must(tracee, 0, connect, fd_socket.theirs, tracee_put(tracee, &address, size), size);
    fd_socket.ours = local_accept(listener);
    if (fd_socket.ours < 0)
        fail(tracee);
    close(listener);
    return fd_socket;
}

int fd_socket_take(const struct fd_socket *fd_socket, int fd)
{
    struct message {
        struct msghdr header;
        struct iovec body;
        _Alignas(struct cmsghdr) char attachment[CMSG_SPACE(sizeof fd)];
        char byte;
    } message = {0};
    struct tracee *tracee = fd_socket->tracee;
#define THERE(field) (void *)(tracee_workspace(tracee) + offsetof(struct message, field))
    message.header = (struct msghdr){.msg_iov = THERE(body),
                                     .msg_iovlen = 1,
                                     .msg_control = THERE(attachment),
                                     .msg_controllen = sizeof message.attachment};
    message.body = (struct iovec){THERE(byte), 1};
    const struct cmsghdr rights = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    memcpy(mempcpy(message.attachment, &rights, sizeof rights), &fd, sizeof fd);
    tracee_must(tracee, 0, sendmsg, fd_socket->theirs, tracee_put(tracee, &message, sizeof message),
                MSG_NOSIGNAL);
    int taken;
    if (!local_receive(fd_socket->ours, &message.byte, 1, &taken))
        fail(tracee);
    return taken;
}

void fd_socket_close(const struct fd_socket *fd_socket)
{
    close(fd_socket->ours);
    tracee_must(fd_socket->tracee, 0, close, fd_socket->theirs);
    if (!fd_socket->had_workspace)
        tracee_unmap_workspace(fd_socket->tracee);
}

// Some errors are expected: a new standard input may be a file, which epoll refuses, and a watched
// descriptor may have been closed before the checkpoint.
long repeat_epoll_watches(struct tracee *tracee, int epoll, const char *details, int operation,
                          int only)
{
    while ((details = find_line(details, "tfd:"))) {
        int fd;
        uint32_t events;
        uint64_t data;
        if (sscanf(details, "%d events: %x data: %lx", &fd, &events, &data) != 3 ||
            (only >= 0 && fd != only))
            continue;
        const struct epoll_event event = {events, {.u64 = data}};
        const long error = tracee_try(tracee, 0, epoll_ctl, epoll, operation, fd,
                                      tracee_put(tracee, &event, sizeof event));
        if (error && error != -EPERM && error != -EBADF && error != -EEXIST && error != -ENOENT)
            return error;
    }
    return 0;
}
