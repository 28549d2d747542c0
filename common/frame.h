// How the launcher, the commands and the library delimit their messages.
//
// On a local socket the kernel keeps the boundaries, and a message is one struct. Data of any size
// goes there as a block: an int32_t with a memfd attached. Checkpointed ranks rely on this form. In
// a byte stream, such as TCP or a queue in memory, a struct frame_header precedes each message.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct frame_header {
    uint32_t kind;
    int32_t from, to; // node numbers, where the stream connects nodes
    uint32_t size;    // of the message, without this header
};

// Returns false, with errno set, if the memfd cannot be made. A peer that has gone is no error.
bool frame_send_block(int socket, const void *data, size_t bytes);

// Waits for a block, and gives its size in `bytes`. The caller frees it. NULL on failure.
void *frame_receive_block(int socket, size_t *bytes);
