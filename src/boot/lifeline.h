// The socket on which a rank reports to its launcher, and whose closing ends them both.
#pragma once

#include "common/boot_protocol.h"

// The name of the launcher's socket; 0 while this process has none.
extern _Atomic uint64_t launcher_name;

// Sends it a request, with the descriptor `attached` unless that is -1, on a new connection.
// Returns that, or -1 with errno set.
int launcher_ask(struct boot_request request, int attached);

extern int lifeline; // -1 while there is none

// Makes `socket` the lifeline, and tells the launcher whether MPI is in use.
void lifeline_hold(int socket, uint64_t launcher);

// From now on the launcher's death kills this process. Call it only when all that the launcher
// ever wrote on the lifeline is long past: the arrival of data would count as well.
void lifeline_arm(void);

// Lets go of the launcher, which takes it as the end of this rank.
void lifeline_release(void);
