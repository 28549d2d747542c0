// Receiving, for the rest of the core.
#pragma once

#include "core/request.h"

struct arrival;

// A receive that has not begun; NULL when out of memory. It retains the communicator and layout.
struct request *receive_create(struct comm *comm, enum traffic traffic, struct span span,
                               int source, int tag);
// The same, posted.
struct request *receive_post(struct comm *comm, enum traffic traffic, struct span span, int source,
                             int tag);
// The same for a message that has already been taken out of the unexpected queue.
struct request *receive_arrival(struct comm *comm, struct span span, struct arrival *arrival);
