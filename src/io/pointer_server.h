// The shared file pointer of a file that spans hosts. Rank 0 holds it, and moves it for the other
// ranks even while its program makes no MPI call. Private to this folder.
#pragma once

#include "core/comm.h"

struct pointer_server;

// Starts the server at rank 0. `word` is the pointer, and must stay valid until the server stops.
int pointer_server_start(struct comm *comm, _Atomic int64_t *word, struct pointer_server **started);
// Stops the server, which may be NULL. Synchronize first, so that no rank awaits a reply.
void pointer_server_stop(struct pointer_server *server);

// At any other rank: adds the distance to the pointer, and returns its previous value.
int64_t pointer_server_add(struct comm *comm, int64_t distance);
