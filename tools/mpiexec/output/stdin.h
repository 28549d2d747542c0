// Forwards the standard input to a rank 0 on another node, with a copying process at each end. The
// rank sees end-of-file only when the input really ends, never because such a process was killed.
#pragma once

#include <stdint.h>
#include <sys/types.h>

// Starts a process that copies from one descriptor to the other. It takes ownership of `to`.
void stdin_forward(int from, int to);
void stdin_forwarder_reaped(pid_t pid, int status);
void stdin_stop_forwarding(void);

// How many bytes have been forwarded; -1 if some may have been read but not yet written.
int64_t stdin_bytes_forwarded(void);
