// The shared file pointer of a file that spans hosts. Rank 0 holds it, and moves it for the other
// ranks even while its program makes no MPI call.
#pragma once

#include "core/comm.h"

struct pointer_keeper;

// Starts the server at rank 0. `word` is the pointer, and must stay valid until the server stops.
int pointer_keeper_hire(struct comm *comm, _Atomic int64_t *word, struct pointer_keeper **started);
// Stops the server, which may be NULL. Synchronize first, so that no rank awaits a reply.
void pointer_keeper_dismiss(struct pointer_keeper *server);

// At any other rank: adds the distance to the pointer, and returns its previous value.
int64_t pointer_keeper_ask(struct comm *comm, int64_t distance);
