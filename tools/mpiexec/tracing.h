// Looks into ranks on behalf of `lucid`, which Yama keeps out of all but its own descendants.
#pragma once

#include <sys/types.h>

// These answer BOOT_MEMORY and BOOT_BACKTRACE, and take over the descriptors.
void tracing_lend_memory(int socket, pid_t pid);
void tracing_backtrace(int socket, pid_t thread, int output);
