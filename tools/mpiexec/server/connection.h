// A message connection to a local process. Sends are queued, so the supervisor never blocks.
#pragma once

#include "mpiexec/bytes.h"
#include "mpiexec/loop.h"

#include <stdbool.h>

struct connection {
    struct watch watch;
    struct bytes unsent; // framed messages that the socket has had no room for
    bool is_closing;
    // Called for each message. Size 0 means that the peer has closed, and so must the owner.
    void (*on_message)(void *owner, const void *message, size_t size);
    void *owner;
};

// Takes ownership of a SOCK_SEQPACKET socket.
struct connection *connection_open(int socket, void (*on_message)(void *, const void *, size_t),
                                   void *owner);
void connection_send(struct connection *connection, const void *message, size_t size);
// Queued messages are still delivered, but no more are received. The connection then frees itself.
void connection_close(struct connection *connection);
