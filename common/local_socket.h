// SOCK_SEQPACKET sockets between processes of one user on one host. Their names are abstract, so
// they leave no file. A call that fails returns -1 or false and sets errno.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

// A random number, never 0, to name a socket or a job.
uint64_t local_random_name(void);

// The listener does not block. Fails with EADDRINUSE if the name is taken.
int local_listen(uint64_t name);

// Rejects connections of other users. Fails with EAGAIN if no connection is pending.
int local_accept(int listener);

// Waits for a connection. Fails with ESHUTDOWN once any thread has called local_stop_listening.
int local_await_caller(int listener);
void local_stop_listening(int listener);

// Fails with ECONNREFUSED if nobody listens, and EACCES if another user does.
int local_connect(uint64_t name);

// Closes the socket unless it is -1, sets errno, and returns -1.
int close_with_error(int socket, int error);

pid_t local_peer_pid(int socket);

// Sends one message, with a copy of the descriptor `attached` unless that is -1.
bool local_send(int socket, const void *message, size_t size, int attached);

// Waits for one message. Fails with EPIPE if the peer has gone, and EPROTO on any other size.
// `attached`, unless NULL, gets the descriptor that came with it, or -1.
bool local_receive(int socket, void *message, size_t size, int *attached);

// Whether local_receive or local_accept would return without waiting.
bool local_ready(int socket);
