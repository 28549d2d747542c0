// MPI_Open_port, MPI_Comm_accept and MPI_Comm_connect. A port is a listening local socket.
#include "base/list.h"
#include "base/lock.h"
#include "common/clock.h"
#include "common/local_socket.h"
#include "dynamic/dynamic_api.h"
#include "dynamic/handshake.h"
#include "mpit/counters.h"
#include "object/error.h"
#include "object/info.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PORT_PREFIX "lucid-port-"

struct port {
    struct list link;
    uint64_t name;
    int listener;
};

static struct lock lock = LOCK_INIT(dynamic);
static struct list ports = LIST_EMPTY(ports);

// Names pass through files and terminals, so white space around one is allowed.
static int parse_port(const char *text, uint64_t *name)
{
    if (!text)
        return error_set(MPI_ERR_ARG, "port_name is NULL; the root needs a port's name");
    int end = 0;
    if (sscanf(text, " " PORT_PREFIX "%16" SCNx64 " %n", name, &end) == 1 && !text[end])
        return MPI_SUCCESS;
    return error_set(MPI_ERR_PORT, "port_name is '%.200s'; it must come from MPI_Open_port", text);
}

// The caller holds the lock.
static struct port *find_port(uint64_t name)
{
    list_for_each (link, &ports) {
        struct port *port = container_of(link, struct port, link);
        if (port->name == name)
            return port;
    }
    return NULL;
}

static int reject_port(const char *text)
{
    return error_set(MPI_ERR_PORT,
                     "port_name is '%s'; it must be a port that this process has open", text);
}

int lu_open_port(struct info *info, char *port_name)
{
    struct port *port = malloc(sizeof *port);
    if (!port)
        return error_no_memory();
    port->name = local_random_name();
    port->listener = local_listen(port->name);
    if (port->listener < 0) {
        free(port);
        return error_set(MPI_ERR_PORT, "cannot open a socket: %s", strerror(errno));
    }
    sprintf(port_name, PORT_PREFIX "%016" PRIx64, port->name);
    lock_acquire(&lock);
    list_append(&ports, &port->link);
    lock_release(&lock);
    gauge_add(open_ports, 1);
    return MPI_SUCCESS;
}

int lu_close_port(const char *port_name)
{
    uint64_t name = 0;
    TRY(parse_port(port_name, &name));
    lock_acquire(&lock);
    struct port *port = find_port(name);
    if (port)
        list_remove(&port->link);
    lock_release(&lock);
    if (!port)
        return reject_port(port_name);
    gauge_add(open_ports, -1);
    local_stop_listening(port->listener);
    close(port->listener);
    free(port);
    return MPI_SUCCESS;
}

static int accept_on_port(const char *port_name, int *socket)
{
    uint64_t name = 0;
    TRY(parse_port(port_name, &name));
    lock_acquire(&lock);
    const struct port *port = find_port(name);
    // Use a duplicate, since another thread may close the port while this one waits.
    const int listener = port ? fcntl(port->listener, F_DUPFD_CLOEXEC, 3) : -1;
    lock_release(&lock);
    if (!port)
        return reject_port(port_name);
    int error;
    do
        error = listener < 0 ? EMFILE : handshake_accept(listener, socket);
    while (error == ECONNABORTED);
    close(listener);
    if (!error)
        return MPI_SUCCESS;
    return error_set(MPI_ERR_PORT, "cannot accept on '%s': %s", port_name,
                     error == ESHUTDOWN ? "it was closed" : strerror(error));
}

int lu_comm_accept(const char *port_name, struct info *info, int root, struct comm *comm,
                   struct comm **newcomm)
{
    struct handshake handshake = handshake_begin(ROLE_ACCEPTING);
    if (comm->rank == root)
        handshake.error = accept_on_port(port_name, &handshake.socket);
    return handshake_finish(comm, root, handshake, newcomm);
}

static const char *explain_connect_error(int error)
{
    switch (error) {
    case ETIMEDOUT:
        return "nobody accepted in time; the info key \"timeout\" and LUCID_CONNECT_TIMEOUT set "
               "the limit";
    case ECONNREFUSED:
    case ECONNRESET:
    case EPIPE:
        return "it is closed, or not on this machine";
    case EACCES:
        return "it is another user's";
    case EPROTO:
        return "its job runs another release of Lucid";
    default:
        return strerror(error);
    }
}

// Returns nanoseconds, or -1 for no limit.
static int64_t timeout_for(const struct info *info)
{
    int64_t timeout = setting(connect_timeout), seconds;
    if (info_get_number(info, "timeout", &seconds) && seconds >= 0)
        timeout = min64(seconds, INT64_MAX / SECOND) * SECOND;
    return timeout ? timeout : -1;
}

static int connect_to_port(const char *port_name, const struct info *info, int *socket)
{
    uint64_t name = 0;
    TRY(parse_port(port_name, &name));
    const int error = handshake_connect(name, timeout_for(info), socket);
    if (!error)
        return MPI_SUCCESS;
    return error_set(MPI_ERR_PORT, "cannot connect to '%s': %s", port_name,
                     explain_connect_error(error));
}

int lu_comm_connect(const char *port_name, struct info *info, int root, struct comm *comm,
                    struct comm **newcomm)
{
    struct handshake handshake = handshake_begin(ROLE_CONNECTING);
    if (comm->rank == root)
        handshake.error = connect_to_port(port_name, info, &handshake.socket);
    return handshake_finish(comm, root, handshake, newcomm);
}
