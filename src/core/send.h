// Sending, for the rest of the core.
#pragma once

#include "core/request.h"

// A send that has not begun; NULL when out of memory. It retains the communicator and layout.
struct request *send_create(struct comm *comm, enum traffic traffic, struct span span, int dest,
                            int tag, enum send_mode mode);
int send_start(struct request *send);
