// Starts this process's network transport, pauses it around a checkpoint, and handles the exit.
#pragma once

#include "transport/transport.h"

// Opens the network and has the progress thread serve it, unless that was done. Returns NULL, or a
// sentence that says what is wrong.
const char *network_start(void);
// Registers the one function that network_start calls first. Call it before main.
void network_call_before_start(void (*function)(void));

// Call it after MPI_Finalize or MPI_Session_finalize, which an exit handler may have called.
void network_note_finalize(void);

// The three steps of a checkpoint. Draining returns once nothing is on its way to or from this
// process, or once `is_called_off` says so. Closing, which is skipped in that case, leaves no
// network socket open. Resuming undoes whatever was done.
void network_drain_for_checkpoint(bool (*is_called_off)(void));
void network_close_for_checkpoint(void);
void network_resume_after_checkpoint(void);
