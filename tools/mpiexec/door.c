// The root's TCP socket, at which agents call.
#include "door.h"

#include "boot/local.h"
#include "nodes.h"

#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

// An agent's greeting comes with its connection. So when there are this many callers who have yet
// to greet, the one who has taken longest is no agent.
enum { MOST_CALLERS = 128 };

struct caller {
    struct watch watch;
    struct greeting greeting;
    size_t heard;
    TAILQ_ENTRY(caller) link;
};

static struct watch listener = {.fd = -1};
static TAILQ_HEAD(, caller) callers = TAILQ_HEAD_INITIALIZER(callers);
static int caller_count;

// Returns its socket.
static int forget(struct caller *caller)
{
    const int socket = caller->watch.fd;
    loop_watch(&caller->watch, 0);
    TAILQ_REMOVE(&callers, caller, link);
    caller_count--;
    free(caller);
    return socket;
}

static void hear_caller(void *owner)
{
    struct caller *caller = owner;
    const ssize_t got = recv(caller->watch.fd, (char *)&caller->greeting + caller->heard,
                             sizeof caller->greeting - caller->heard, MSG_DONTWAIT);
    caller->heard += got > 0 ? (size_t)got : 0;
    const bool is_whole = caller->heard == sizeof caller->greeting;
    if (!is_whole && (got > 0 || (got < 0 && errno == EAGAIN)))
        return;
    const struct greeting greeting = caller->greeting;
    const int socket = forget(caller);
    if (is_whole && secrets_match(greeting.secret, invitation.of_agents) &&
        send(socket, &invitation.of_root, sizeof invitation.of_root, MSG_NOSIGNAL) > 0)
        node_greets(&greeting, socket);
    else
        close(socket);
}

static void admit(void *unused)
{
    const int socket = accept4(listener.fd, NULL, NULL, SOCK_CLOEXEC);
    const bool lacks_room = socket < 0 && (errno == EMFILE || errno == ENFILE);
    if (lacks_room && !caller_count)
        err(EXIT_FAILURE, "cannot accept a host's connection (raise `ulimit -n`)");
    if (lacks_room || caller_count == MOST_CALLERS)
        close(forget(TAILQ_FIRST(&callers)));
    if (socket < 0)
        return;
    struct caller *caller = allocate(1, sizeof *caller);
    caller->watch = (struct watch){.fd = socket, .ready = hear_caller, .owner = caller};
    TAILQ_INSERT_TAIL(&callers, caller, link);
    caller_count++;
    loop_watch(&caller->watch, EPOLLIN);
    hear_caller(caller);
}

static int bind_socket(bool for_other_hosts)
{
    const int type = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;
    int fd = for_other_hosts ? socket(AF_INET6, type, 0) : -1;
    if (fd >= 0) // listening binds it to every address
        return setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int)) ? -1 : fd;
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_addr.s_addr =
                                            htonl(for_other_hosts ? INADDR_ANY : INADDR_LOOPBACK)};
    fd = socket(AF_INET, type, 0);
    return bind(fd, (const struct sockaddr *)&address, sizeof address) ? -1 : fd;
}

static struct secret random_secret(void)
{
    return (struct secret){{local_random_name(), local_random_name()}};
}

void door_open(bool for_other_hosts)
{
    listener = (struct watch){.fd = bind_socket(for_other_hosts), .ready = admit};
    setsockopt(listener.fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){1}, sizeof(int));
    struct sockaddr_in6 bound = {0}; // both families have their port in one place
    if (listener.fd < 0 || listen(listener.fd, SOMAXCONN) ||
        getsockname(listener.fd, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}))
        err(EXIT_FAILURE, "cannot open a TCP socket for the other hosts");
    loop_watch(&listener, EPOLLIN);
    invitation = (struct invitation){LUCID_VERSION, random_secret(), random_secret(),
                                     self.reach.patience, .port = bound.sin6_port};
    if (for_other_hosts)
        invitation.address_count = (uint16_t)list_addresses(invitation.addresses);
}
