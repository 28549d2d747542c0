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
