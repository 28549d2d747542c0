// Serves the listener of one seccomp filter: announces what each system call would change, and then
// lets it go ahead.
#pragma once

#include <stdint.h>
#include <sys/types.h>

// Returns when no process is left under the filter. `first` is the one that installed it, and
// `recorder` is the name of our socket.
void calls_serve(int listener, pid_t first, uint64_t recorder);
