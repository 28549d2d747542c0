// Puts the library's relays in front of the signal handlers that could make a call on a file fail.
// src/checkpoint/handlers.c says why.
#pragma once

#include "tracee.h"

// `saved` has the handlers that the held process has now.
void relay_signals(struct tracee *tracee, const struct saved_process *saved);
