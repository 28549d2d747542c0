// The target's side of ROUTE_MESSAGES. Private to this folder.
#pragma once

#include "rma/win.h"

// Starts to serve the origins, even while the program makes no MPI call. It is a local call.
int handlers_open(struct win *win);
// Stops that, if it was started. Synchronize first, so that no origin awaits a reply.
int handlers_close(struct win *win);
