// Ends this job if a separate job that is connected to it dies, where it would otherwise wait for
// that job for ever. The two roots keep their socket open, and say goodbye before they leave.
#pragma once

#include "core/comm.h"

struct watch;

// Takes over the socket.
struct watch *watch_start(int socket);
// The watch, which may be NULL, lasts until the communicator is disconnected or MPI ends.
// With no communicator it ends now.
void watch_assign(struct watch *watch, const struct comm *intercomm);

// Ends the watch of one communicator, or given NULL, of all.
void watches_end(const struct comm *intercomm);
