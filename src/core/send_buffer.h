// Buffers for buffered sends. A process, a communicator and a session can each have one, kept in a
// pointer that starts as NULL.
#pragma once

#include "core/request.h"

struct send_buffer;

extern struct send_buffer *process_send_buffer;

// Copies the message, counting it against the buffer that applies, and sends the copy.
int send_buffered(struct comm *comm, struct span span, int dest, int tag);

int send_buffer_attach(struct send_buffer **place, void *memory, int64_t size);
// `memory` is the address of the program's pointer.
int send_buffer_detach(struct send_buffer **place, void *memory, int64_t *size);
// Waits for the messages that are in the buffer now.
int send_buffer_flush(struct send_buffer **place);
// The request belongs to the subject, which may be NULL.
int send_buffer_iflush(struct send_buffer **place, void *subject, struct request **request);

// Flushes and detaches the buffer, if there is one.
void send_buffer_close(struct send_buffer **place);
// Detaches it without waiting. Its messages are still sent.
void send_buffer_drop(struct send_buffer **place);
