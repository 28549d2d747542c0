// Copies descriptors out of a stopped process.
#include "fd_socket.h"

#include "common/local_socket.h"
#include "image/report.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static _Noreturn void fail(const struct tracee *tracee)
{
    give_up("cannot get a descriptor from %s: %s", tracee->name, strerror(errno));
}

struct fd_socket fd_socket_open(struct tracee *tracee)
{
    struct sockaddr_un address;
    socklen_t size = sizeof address;
    const int listener = local_listen(local_random_name());
    if (listener < 0 || getsockname(listener, (struct sockaddr *)&address, &size))
        fail(tracee);
    struct fd_socket fd_socket = {.tracee = tracee};
    fd_socket.theirs = (int)tracee_must(tracee, 0, socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC);
    fd_socket.buffer = tracee_map_buffer(tracee);
    tracee_write(tracee, &address, size, fd_socket.buffer);
    tracee_must(tracee, 0, connect, fd_socket.theirs, fd_socket.buffer, size);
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
#define THERE(field) (void *)(fd_socket->buffer + offsetof(struct message, field))
    message.header = (struct msghdr){.msg_iov = THERE(body),
                                     .msg_iovlen = 1,
                                     .msg_control = THERE(attachment),
                                     .msg_controllen = sizeof message.attachment};
    message.body = (struct iovec){THERE(byte), 1};
    const struct cmsghdr rights = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    memcpy(mempcpy(message.attachment, &rights, sizeof rights), &fd, sizeof fd);
    tracee_write(fd_socket->tracee, &message, sizeof message, fd_socket->buffer);
    tracee_must(fd_socket->tracee, 0, sendmsg, fd_socket->theirs, fd_socket->buffer, MSG_NOSIGNAL);
    int taken;
    if (!local_receive(fd_socket->ours, &message.byte, 1, &taken))
        fail(fd_socket->tracee);
    return taken;
}

void fd_socket_close(const struct fd_socket *fd_socket)
{
    close(fd_socket->ours);
    tracee_must(fd_socket->tracee, 0, close, fd_socket->theirs);
    tracee_unmap_buffer(fd_socket->tracee, fd_socket->buffer);
}
