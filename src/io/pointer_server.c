// The shared file pointer of a file that spans hosts: a fetch-and-add by active message to rank 0.
#include "io/pointer_server.h"

#include "base/fatal.h"
#include "core/active_message.h"

#include <stdlib.h>

struct pointer_server {
    struct am_endpoint *endpoint;
    _Atomic int64_t *word;
    int64_t reply;
};

static int handle_add(void *context, const struct am_arrival *message)
{
    struct pointer_server *server = context;
    server->reply = atomic_fetch_add(server->word, *(const int64_t *)message->header);
    return am_reply(message, &server->reply, sizeof server->reply);
}

static am_handler *const handlers[] = {handle_add};
static const struct am_service service = {handlers, length_of(handlers), sizeof(int64_t)};

int pointer_server_start(struct comm *comm, _Atomic int64_t *word, struct pointer_server **started)
{
    struct pointer_server *server = malloc(sizeof *server);
    if (!server)
        return error_no_memory();
    server->word = word;
    const int error = am_open(comm, &service, server, &server->endpoint);
    if (error)
        free(server);
    else
        *started = server;
    return error;
}

void pointer_server_stop(struct pointer_server *server)
{
    if (server && am_close(server->endpoint) == MPI_SUCCESS)
        free(server);
}

int64_t pointer_server_add(struct comm *comm, int64_t distance)
{
    const struct am_message message = {.header = &distance, .header_bytes = sizeof distance};
    int64_t before = 0;
    if (am_request(comm, 0, &message, &before, sizeof before))
        fatal(1, "cannot move a shared file pointer: %s", thread_self()->error_text);
    return before;
}
