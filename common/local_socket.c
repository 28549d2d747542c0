// SOCK_SEQPACKET sockets between processes of one user on one host.
#include "local_socket.h"

#include "standard_streams.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

union attachment {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

uint64_t local_random_name(void)
{
    uint64_t name = 0;
    while (getrandom(&name, sizeof name, 0) < 0 && errno == EINTR)
        ;
    return name ? name : (uint64_t)getpid();
}

static socklen_t make_address(uint64_t name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length =
        snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "lucid-%016" PRIx64, name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

int close_with_error(int socket, int error)
{
    if (socket >= 0)
        close(socket);
    errno = error;
    return -1;
}

static struct ucred peer_of(int socket)
{
    struct ucred peer = {.uid = (uid_t)-1};
    socklen_t size = sizeof peer;
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer;
}

pid_t local_peer_pid(int socket)
{
    return peer_of(socket).pid;
}

int local_listen(uint64_t name)
{
    struct sockaddr_un address;
    socklen_t size = make_address(name, &address);
    streams_reserve();
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && (bind(fd, (struct sockaddr *)&address, size) || listen(fd, SOMAXCONN)))
        return close_with_error(fd, errno);
    return fd;
}

int local_accept(int listener)
{
    for (;;) {
        streams_reserve();
        int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (fd < 0 || peer_of(fd).uid == geteuid())
            return fd;
        close(fd);
    }
}

int local_await_caller(int listener)
{
    for (;;) {
        struct pollfd watch = {.fd = listener, .events = POLLIN};
        if (TEMP_FAILURE_RETRY(poll(&watch, 1, -1)) < 0)
            return -1;
        errno = ESHUTDOWN;
        int fd = watch.revents == POLLIN ? local_accept(listener) : -1;
        if (fd >= 0 || errno != EAGAIN)
            return fd;
    }
}

void local_stop_listening(int listener)
{
    shutdown(listener, SHUT_RDWR);
}

int local_connect(uint64_t name)
{
    struct sockaddr_un address;
    socklen_t size = make_address(name, &address);
    streams_reserve();
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0 || TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, size)))
        return close_with_error(fd, errno);
    return peer_of(fd).uid == geteuid() ? fd : close_with_error(fd, EACCES);
}

bool local_send(int socket, const void *message, size_t size, int attached)
{
    union attachment attachment = {.space = {0}};
    struct iovec body = {(void *)message, size};
    struct msghdr header = {.msg_iov = &body, .msg_iovlen = 1};
    if (attached >= 0) {
        header.msg_control = &attachment;
        header.msg_controllen = sizeof attachment;
        attachment.header.cmsg_len = CMSG_LEN(sizeof attached);
        attachment.header.cmsg_level = SOL_SOCKET;
        attachment.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&attachment.header), &attached, sizeof attached);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL)) >= 0;
}

bool local_receive(int socket, void *message, size_t size, int *attached)
{
    union attachment attachment;
    struct iovec body = {message, size};
    struct msghdr header = {.msg_iov = &body, .msg_iovlen = 1};
    if (attached) {
        streams_reserve();
        *attached = -1;
        header.msg_control = &attachment;
        header.msg_controllen = CMSG_LEN(sizeof *attached);
    }
    ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket, &header, MSG_CMSG_CLOEXEC | MSG_TRUNC));
    if (received < 0)
        return false;
    if (received == 0 || (size_t)received != size) {
        errno = received == 0 ? EPIPE : EPROTO;
    } else if (attached && (header.msg_flags & MSG_CTRUNC)) {
        errno = EMFILE;
    } else {
        if (attached && CMSG_FIRSTHDR(&header))
            memcpy(attached, CMSG_DATA(&attachment.header), sizeof *attached);
        return true;
    }
    return false;
}

bool local_ready(int socket)
{
    struct pollfd watch = {.fd = socket, .events = POLLIN};
    return TEMP_FAILURE_RETRY(poll(&watch, 1, 0)) > 0;
}
