// Serves the notifications of one seccomp filter: announces to the journal what each system call is
// about to change, and then lets the call proceed.
#pragma once

#include <stdint.h>
#include <sys/types.h>

// Returns when no process has the filter any more. `first` is the process that installed it, and
// `recorder` is the name of our socket.
void calls_serve(int listener, pid_t first, uint64_t recorder);
