// The name service. The publishing process answers lookups itself, on sockets named after the
// service. So a name needs no server and no file, and disappears with its process.
#include "base/list.h"
#include "base/lock.h"
#include "boot/boot.h"
#include "boot/control_socket.h"
#include "boot/threads.h"
#include "common/local_socket.h"
#include "core/comm.h"
#include "dynamic/dynamic_api.h"
#include "dynamic/handshake.h"
#include "mpit/counters.h"
#include "object/error.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Lookups try the scopes in this order, so that jobs of different launchers can use one name.
enum scope { SCOPE_LAUNCHER, SCOPE_USER, SCOPES };

struct publication {
    struct list link;
    struct responder responders[SCOPES];
    char port[MPI_MAX_PORT_NAME];
    char service[];
};

static struct lock lock = LOCK_INIT(dynamic);
static struct list publications = LIST_EMPTY(publications);

static uint64_t socket_name(const char *service, enum scope scope)
{
    const uint64_t launcher = boot.has_other_hosts ? boot.universe : launcher_name;
    const uint64_t owner = scope == SCOPE_USER ? geteuid() : launcher ? launcher : boot.job_id;
    const uint64_t key[] = {comm_named_id(service, strlen(service)), owner};
    return comm_named_id(key, sizeof key);
}

static void send_port(int caller, void *port)
{
    local_send(caller, port, MPI_MAX_PORT_NAME, -1);
}

// Returns 0 if the service is published on any host. On one host, a failed listen is test enough.
static int check_published(void *service)
{
    const int socket = boot_connect(socket_name(service, SCOPE_LAUNCHER));
    return socket < 0 ? ENOENT : close(socket);
}

int lu_publish_name(const char *service_name, struct info *info, const char *port_name)
{
    const size_t service_bytes = strlen(service_name) + 1, port_bytes = strlen(port_name) + 1;
    if (port_bytes > MPI_MAX_PORT_NAME)
        return error_set(MPI_ERR_PORT, "port_name has %zu characters; it may have %d at most",
                         port_bytes - 1, MPI_MAX_PORT_NAME - 1);
    if (boot.has_other_hosts && run_in_helper_thread(check_published, (void *)service_name) == 0)
        return error_set(MPI_ERR_SERVICE, "cannot publish '%.200s': it is published already",
                         service_name);
    struct publication *publication = calloc(1, sizeof *publication + service_bytes);
    if (!publication)
        return error_no_memory();
    memcpy(publication->service, service_name, service_bytes);
    memcpy(publication->port, port_name, port_bytes);
    for (enum scope scope = 0; scope < SCOPES; scope++) {
        struct responder *responder = &publication->responders[scope];
        *responder = (struct responder){.respond = send_port, .argument = publication->port};
        if (responder_start(responder, socket_name(service_name, scope)) ||
            (scope == SCOPE_USER && errno == EADDRINUSE)) // another launcher's job has the name
            continue;
        const char *reason = errno == EADDRINUSE ? "it is published already" : strerror(errno);
        responder_stop(&publication->responders[SCOPE_LAUNCHER]);
        free(publication);
        return error_set(MPI_ERR_SERVICE, "cannot publish '%.200s': %s", service_name, reason);
    }
    lock_acquire(&lock);
    list_append(&publications, &publication->link);
    lock_release(&lock);
    gauge_add(published_names, 1);
    return MPI_SUCCESS;
}

static struct publication *remove_publication(const char *service, const char *port)
{
    struct publication *found = NULL;
    lock_acquire(&lock);
    list_for_each (link, &publications) {
        struct publication *publication = container_of(link, struct publication, link);
        if (strcmp(publication->service, service) == 0 && strcmp(publication->port, port) == 0)
            found = publication;
    }
    if (found)
        list_remove(&found->link);
    lock_release(&lock);
    return found;
}

int lu_unpublish_name(const char *service_name, struct info *info, const char *port_name)
{
    struct publication *publication = remove_publication(service_name, port_name);
    if (!publication)
        return error_set(MPI_ERR_SERVICE,
                         "this process has not published '%.200s' as the port '%.100s'",
                         service_name, port_name);
    for (enum scope scope = 0; scope < SCOPES; scope++)
        responder_stop(&publication->responders[scope]);
    gauge_add(published_names, -1);
    free(publication);
    return MPI_SUCCESS;
}

struct lookup {
    const char *service;
    char port[MPI_MAX_PORT_NAME];
};

static int ask_publisher(void *argument)
{
    struct lookup *lookup = argument;
    int error = ENOENT;
    for (enum scope scope = 0; scope < SCOPES && error; scope++) {
        const int socket = boot_connect(socket_name(lookup->service, scope));
        const bool received =
            socket >= 0 && local_receive(socket, lookup->port, sizeof lookup->port, NULL);
        error = received ? 0 : errno;
        close(socket);
    }
    return error;
}

int lu_lookup_name(const char *service_name, struct info *info, char *port_name)
{
    if (boot.size == 0)
        return error_set(MPI_ERR_OTHER, "MPI is not initialized; call MPI_Init first");
    counter_add(name_lookups, 1);
    struct lookup lookup = {.service = service_name};
    const int error = run_in_helper_thread(ask_publisher, &lookup);
    if (error) {
        const bool absent = error == ECONNREFUSED || error == ECONNRESET || error == EPIPE;
        return error_set(MPI_ERR_NAME, "cannot find '%.200s': %s", service_name,
                         absent ? "no living process of this user has published it"
                                : strerror(error));
    }
    lookup.port[sizeof lookup.port - 1] = '\0';
    memcpy(port_name, lookup.port, strlen(lookup.port) + 1);
    return MPI_SUCCESS;
}
