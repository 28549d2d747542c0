// The memory of one message. Private to this folder; the caller holds the network's lock.
//
// A fixed pool is registered with the provider, and messages are normally written and read right
// there. A message that has to wait moves to the heap, so that no peer can use up the pool.
#pragma once

#include "base/list.h"

#include <rdma/fabric.h>

enum { LARGEST_MESSAGE = 65 << 10 };

// A send, receive or write that has been posted to the provider.
struct operation {
    struct fi_context2 context;
    // `error` is NULL, or the provider's reason.
    void (*ended)(struct operation *operation, size_t bytes, const char *error);
};

enum buffer_home { BUFFER_HEAP, BUFFER_SEND_POOL, BUFFER_RECEIVE_POOL };

struct buffer {
    struct operation operation;
    struct list link;
    enum buffer_home home;
    struct peer *peer; // Where the message goes to, or comes from.
    char *data;
    size_t bytes, capacity;
};

static inline struct buffer *buffer_at(struct list *link)
{
    return container_of(link, struct buffer, link);
}

// Returns the pool's memory, which is mapped on first use and kept for good, since the core may be
// reading a message at the moment of a checkpoint. Returns NULL if there is no memory.
void *buffer_pool_memory(size_t *bytes);
// Gives the pages of the free buffers back to the system, so that a checkpoint need not save them.
void buffer_pool_trim(void);

// Returns an empty buffer of the pool, or NULL if all of that kind are in use.
struct buffer *buffer_take(enum buffer_home home);
// Returns an empty buffer on the heap.
struct buffer *buffer_allocate(size_t capacity);
// Returns a copy on the heap with at least that capacity, and frees the original.
struct buffer *buffer_move_to_heap(struct buffer *buffer, size_t capacity);
void buffer_free(struct buffer *buffer);
void buffer_free_all(struct list *buffers);
