// Wraps the signal handlers that could make a file operation fail with EINTR in the library's
// relays. src/checkpoint/handlers.c explains why.
#pragma once

#include "image/arch/tracee.h"

// `saved` holds the stopped process's current handlers.
void relay_signals(struct tracee *tracee, const struct saved_process *saved);
