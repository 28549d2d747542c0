// The root's TCP socket, at which agents call.
#include "door.h"

#include "common/local_socket.h"
#include "common/log.h"
#include "nodes.h"

#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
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
static struct address_tally probes;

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
        send(socket, &invitation.of_root, sizeof invitation.of_root, MSG_NOSIGNAL) > 0) {
        address_tally_add(&probes, greeting.probe);
        node_greets(&greeting, socket);
    } else {
        close(socket);
    }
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

static struct secret random_secret(void)
{
    return (struct secret){{local_random_name(), local_random_name()}};
}

void door_open(bool for_other_hosts)
{
    uint16_t port;
    listener = (struct watch){.fd = address_listen(for_other_hosts, &port), .ready = admit};
    if (listener.fd < 0)
        err(EXIT_FAILURE, "cannot open a TCP socket for the other hosts");
    setsockopt(listener.fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){1}, sizeof(int));
    loop_watch(&listener, EPOLLIN);
    invitation = (struct invitation){LUCID_VERSION, random_secret(), random_secret(),
                                     self.reach.patience, .port = port};
    if (for_other_hosts)
        invitation.address_count = (uint16_t)addresses_list(invitation.addresses, MOST_ADDRESSES);
    log_debug("network interface: listening for agents on %s",
              for_other_hosts ? "all addresses, because the job has other hosts"
                              : "the loopback, because all nodes are on this host");
}

// All ranks must get one answer, so hosts that join later have no say.
const struct in6_addr *door_best_address(void)
{
    static const struct in6_addr *best;
    if (best || !invitation.address_count)
        return best;
    const int index = address_tally_best(&probes);
    best = &invitation.addresses[index];
    if (invitation.address_count == 1)
        log_debug("network interface: %s, because this host has no other", address_text(best).text);
    else
        log_debug("network interface: %s, the best of %d, because %d agents reach it and %d need "
                  "no router",
                  address_text(best).text, invitation.address_count, probes.reached[index],
                  probes.on_link[index]);
    return best;
}
