// Lends a held process some memory, and gets descriptors out of it.
#include "channel.h"

#include "common/local_socket.h"
#include "report.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static _Noreturn void fail(const struct tracee *tracee)
{
    give_up("cannot get a descriptor from %s: %s", tracee->name, strerror(errno));
}

struct channel channel_open(struct tracee *tracee)
{
    struct sockaddr_un address;
    socklen_t size = sizeof address;
    const int listener = local_listen(local_random_name());
    if (listener < 0 || getsockname(listener, (struct sockaddr *)&address, &size))
        fail(tracee);
    struct channel channel = {.tracee = tracee};
    channel.theirs = (int)tracee_must(tracee, 0, socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC);
    channel.room = tracee_must(tracee, 0, mmap, 0, CHANNEL_ROOM, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1);
    tracee_write(tracee, &address, size, channel.room);
    tracee_must(tracee, 0, connect, channel.theirs, channel.room, size);
    channel.ours = local_accept(listener);
    if (channel.ours < 0)
        fail(tracee);
    close(listener);
    return channel;
}

int channel_take(const struct channel *channel, int fd)
{
    struct message {
        struct msghdr header;
        struct iovec body;
        _Alignas(struct cmsghdr) char attachment[CMSG_SPACE(sizeof fd)];
        char byte;
    } message = {0};
#define THERE(field) (void *)(channel->room + offsetof(struct message, field))
    message.header = (struct msghdr){.msg_iov = THERE(body),
                                     .msg_iovlen = 1,
                                     .msg_control = THERE(attachment),
                                     .msg_controllen = sizeof message.attachment};
    message.body = (struct iovec){THERE(byte), 1};
    const struct cmsghdr rights = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    memcpy(mempcpy(message.attachment, &rights, sizeof rights), &fd, sizeof fd);
    tracee_write(channel->tracee, &message, sizeof message, channel->room);
    tracee_must(channel->tracee, 0, sendmsg, channel->theirs, channel->room, MSG_NOSIGNAL);
    int taken;
    if (!local_receive(channel->ours, &message.byte, 1, &taken))
        fail(channel->tracee);
    return taken;
}

void channel_close(const struct channel *channel)
{
    close(channel->ours);
    tracee_must(channel->tracee, 0, close, channel->theirs);
    tracee_must(channel->tracee, 0, munmap, channel->room, CHANNEL_ROOM);
}
