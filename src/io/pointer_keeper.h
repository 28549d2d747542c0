// The shared file pointer of a file whose ranks are on several hosts. Rank 0 keeps it, and moves it
// for the others even while the program computes.
#pragma once

#include "core/comm.h"

struct pointer_keeper;

// At rank 0. `word` stays valid until the keeper is dismissed.
int pointer_keeper_hire(struct comm *comm, _Atomic int64_t *word, struct pointer_keeper **keeper);
// Once no question is on its way. Takes NULL too.
void pointer_keeper_dismiss(struct pointer_keeper *keeper);

// At any other rank. Returns where the pointer was.
int64_t pointer_keeper_ask(struct comm *comm, int64_t distance);
