// A connection with a process of this host, whose messages never make the keeper wait.
#pragma once

#include "bytes.h"
#include "loop.h"

#include <stdbool.h>

struct line {
    struct watch watch;
    struct bytes unsent; // framed messages that the socket has had no room for
    bool is_closing;
    // A size of 0 says that the other side has gone. The owner then calls line_close.
    void (*heard)(void *owner, const void *message, size_t size);
    void *owner;
};

// Takes over a message socket.
struct line *line_open(int socket, void (*heard)(void *, const void *, size_t), void *owner);
void line_send(struct line *line, const void *message, size_t size);
// What was sent is still delivered, and nothing more is heard.
void line_close(struct line *line);
