// Sends and receives, for the program and for the layers above. Ranks name comm->peers.
// Inside the library a tag may be any int but MPI_ANY_TAG.
#pragma once

#include "core/request.h"
#include "core/send_buffer.h"

int p2p_send(struct comm *comm, enum traffic traffic, const void *buffer, int64_t count,
             struct datatype *type, int dest, int tag);
int p2p_recv(struct comm *comm, enum traffic traffic, void *buffer, int64_t count,
             struct datatype *type, int source, int tag, MPI_Status *status);
int p2p_isend(struct comm *comm, enum traffic traffic, const void *buffer, int64_t count,
              struct datatype *type, int dest, int tag, struct request **request);
int p2p_irecv(struct comm *comm, enum traffic traffic, void *buffer, int64_t count,
              struct datatype *type, int source, int tag, struct request **request);

// These return a request that has not been started, or NULL when out of memory. It retains the
// communicator and the span's layout.
struct request *send_create(struct comm *comm, enum traffic traffic, struct span span, int dest,
                            int tag, enum send_mode mode);
struct request *receive_create(struct comm *comm, enum traffic traffic, struct span span,
                               int source, int tag);

int send_start(struct request *send);
// Creates a receive and posts it.
struct request *receive_post(struct comm *comm, enum traffic traffic, struct span span, int source,
                             int tag);
struct unexpected_message;
// Creates a receive for a message that has already been taken out of the unexpected queue.
struct request *receive_unexpected(struct comm *comm, struct span span,
                                   struct unexpected_message *queued);

// A *signal* has a rank on this host call the communicator's handler with two words, when it next
// polls. It is not matched, and is dropped if there is no handler. The handler runs under the
// channel's lock. Unlike an active message, a signal needs no request and no progress thread.
void p2p_signal(struct comm *comm, int dest, const uint64_t words[2]);
void p2p_handle_signals(struct comm *comm, signal_handler *handler, void *argument);
