// mpiexec as an agent.
#include "agent.h"

#include "clock.h"
#include "common/log.h"
#include "copier.h"
#include "nodes.h"
#include "post.h"
#include "setup.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static struct link uplink;
static struct in6_addr root_address;
static bool has_input;
static struct probe probe;

static bool read_all(int fd, void *buffer, size_t size, double deadline)
{
    for (size_t done = 0; done < size;) {
        errno = ETIMEDOUT;
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, milliseconds_until(deadline)) < 1)
            return false;
        errno = ECONNRESET;
        const ssize_t got = read(fd, (char *)buffer + done, size - done);
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

static _Noreturn void resign(const char *what)
{
    char host[LONGEST_HOST + 1] = "";
    gethostname(host, LONGEST_HOST);
    err(EXIT_FAILURE, "on %s: %s", host, what);
}

static void read_invitation(void)
{
    enum { RELEASE = sizeof invitation.release };
    if (!read_all(STDIN_FILENO, invitation.release, RELEASE, NEVER))
        errx(EXIT_FAILURE, "the command that starts an agent must pass its standard input on");
    if (strncmp(invitation.release, LUCID_VERSION, RELEASE) != 0)
        errx(EXIT_FAILURE, "this host has Lucid " LUCID_VERSION ", and the first has another");
    if (!read_all(STDIN_FILENO, (char *)&invitation + RELEASE, sizeof invitation - RELEASE,
                  NEVER) ||
        invitation.address_count > MOST_ADDRESSES)
        errx(EXIT_FAILURE, "an agent's standard input was cut short or changed on its way");
}

static bool greet(int socket, enum purpose purpose, double deadline)
{
    struct greeting greeting = {invitation.of_agents, invitation.node, purpose, machine_identify(),
                                ""};
    const char *host = getenv("SLURMD_NODENAME");
    snprintf(greeting.host, sizeof greeting.host, "%s", host ? host : "");
    greeting.probe = probe;
    struct secret answer;
    if (fcntl(socket, F_SETFL, 0) || send(socket, &greeting, sizeof greeting, MSG_NOSIGNAL) < 0 ||
        !read_all(socket, &answer, sizeof answer, deadline))
        return false;
    errno = EPROTO;
    return secrets_match(answer, invitation.of_root);
}

// Calls all the addresses at once, and keeps the first at which the root answers.
static int call_root(const struct in6_addr *addresses, int count, enum purpose purpose)
{
    const double deadline =
        now() + invitation.patience * AGENT_TICKS_OF_PATIENCE / TICKS_OF_PATIENCE;
    struct pollfd calls[MOST_ADDRESSES];
    int ringing = 0, found = -1;
    for (int i = 0; i < count; i++) {
        calls[i] = (struct pollfd){.fd = address_begin_connect(&addresses[i], invitation.port),
                                   .events = POLLOUT};
        ringing += calls[i].fd >= 0;
    }
    while (found < 0 && ringing > 0) {
        errno = ETIMEDOUT;
        if (poll(calls, count, milliseconds_until(deadline)) < 1)
            break;
        int i = 0;
        while (i < count - 1 && !calls[i].revents)
            i++;
        if (greet(calls[i].fd, purpose, deadline)) {
            found = calls[i].fd;
            root_address = addresses[i];
        } else {
            close(calls[i].fd);
        }
        calls[i].fd = -1;
        ringing--;
    }
    if (found < 0)
        resign("cannot make a TCP connection to the host of mpiexec, as through a firewall");
    for (int i = 0; i < count; i++)
        if (calls[i].fd >= 0)
            close(calls[i].fd);
    return found;
}

// An address that both hosts have, such as a container bridge's, would lead to a stranger here. If
// we have them all, we are on the root's host.
static int find_root(void)
{
    struct in6_addr addresses[MOST_ADDRESSES];
    int count = 0;
    for (int i = 0; i < invitation.address_count; i++)
        if (!is_own_address(&invitation.addresses[i]))
            addresses[count++] = invitation.addresses[i];
    if (count == 0)
        inet_pton(AF_INET6, "::ffff:127.0.0.1", &addresses[count++]);
    return call_root(addresses, count, FOR_LINK);
}

static struct bytes read_setup(int socket)
{
    const double deadline = now() + invitation.patience;
    struct bytes setup = {0};
    struct frame_header frame;
    if (!read_all(socket, &frame, sizeof frame, deadline) || frame.kind != KIND_SETUP ||
        frame.size > LONGEST_TAIL ||
        !read_all(socket, bytes_reserve(&setup, frame.size), frame.size, deadline))
        exit(EXIT_FAILURE); // the job is over, and the root says why
    setup.end = frame.size;
    return setup;
}

static void replace_stream(int number, int fd)
{
    dup2(fd, number);
    close(fd);
}

static void lose_root(int peer, const char *how)
{
    link_close(&uplink);
}

void agent_report_for_duty(struct options *options)
{
    read_invitation();
    uplink = (struct link){.watch.fd = find_root(), .peer = ROOT, .broken = lose_root};
    struct bytes setup = read_setup(uplink.watch.fd);
    struct streams streams;
    if (!setup_apply(&setup, options, &streams))
        errx(EXIT_FAILURE, "mpiexec has sent a malformed setup");
    bytes_free(&setup);
    invitation.node = self.node;
    has_input = streams.input < 0;
    replace_stream(STDIN_FILENO,
                   has_input ? call_root(&root_address, 1, FOR_INPUT) : streams.input);
    const int errors = streams.are_merged ? -1 : call_root(&root_address, 1, FOR_ERRORS);
    if (invitation.address_count > 1)
        probe = addresses_probe(invitation.addresses, invitation.address_count, invitation.port);
    replace_stream(STDOUT_FILENO, call_root(&root_address, 1, FOR_OUTPUT));
    replace_stream(STDERR_FILENO, errors < 0 ? dup(STDOUT_FILENO) : errors);
    log_debug("network interface: connected to mpiexec at %s, the first address that answered",
              address_text(&root_address).text);
}

static void tick(void)
{
    if (agent_link())
        link_tick(&uplink, AGENT_TICKS_OF_PATIENCE);
}

// Programs open /dev/stdin, which fails for a socket.
static void turn_input_into_pipe(void)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        resign("cannot make a pipe");
    copier_start(STDIN_FILENO, ends[1]);
    replace_stream(STDIN_FILENO, ends[0]);
}

void agent_start(void)
{
    link_open(&uplink, uplink.watch.fd);
    start_ticking(tick);
    if (has_input)
        turn_input_into_pipe();
}

struct link *agent_link(void)
{
    return uplink.watch.fd >= 0 ? &uplink : NULL;
}
