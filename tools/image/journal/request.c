// Sends requests to a recorder.
#include "request.h"

#include "common/local_socket.h"
#include "image/store/manifest.h"

#include <errno.h>
#include <stdio.h>

// The name is positive as a signed number, since FILTER_PROBE returns it from a system call.
uint64_t recorder_name(uint64_t lineage, int part)
{
    const uint64_t words[] = {lineage, part};
    return digest_of(words, sizeof words).low >> 2 | UINT64_C(1) << 62;
}

struct reply request_send(int socket, const struct request *request, int attached, int *returned)
{
    struct reply reply;
    if (!local_send(socket, request, sizeof *request, attached) ||
        !local_receive(socket, &reply, sizeof reply, returned))
        reply = (struct reply){.error = EPIPE};
    return reply;
}

int recorder_socket = -1;

struct reply recorder_ask(struct request request, const char *path)
{
    snprintf(request.path, sizeof request.path, "%s", path);
    return request_send(recorder_socket, &request, -1, NULL);
}
