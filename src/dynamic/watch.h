// Ends this job, which would hang, if a separately launched job connected to it dies. The roots
// keep their socket open, and each sends a byte before an orderly close. Private to this folder.
#pragma once

#include "core/comm.h"

struct watch;

// Starts a thread that watches the socket. Takes ownership of the socket.
struct watch *watch_start(int socket);
// Keeps the watch until `intercomm` is disconnected or MPI is finalized. If `intercomm` is NULL,
// ends the watch at once. `watch` may be NULL.
void watch_assign(struct watch *watch, const struct comm *intercomm);

// Ends the watch of one communicator, or all watches if it is NULL.
void watches_end(const struct comm *intercomm);
