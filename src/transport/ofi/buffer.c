// The pool of registered buffers, and buffers on the heap.
#include "buffer.h"

#include "base/fatal.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    BUFFERS = 2 * 64,       // Half are for sending, and half for receiving.
    BUFFER_ROOM = 68 << 10, // Whole pages, which take memory only once a message reaches them.
};

static char *memory;
static struct buffer pool[BUFFERS];
static struct list free_buffers[BUFFER_RECEIVE_POOL + 1];

void *buffer_pool_memory(size_t *bytes)
{
    *bytes = (size_t)BUFFERS * BUFFER_ROOM;
    if (memory)
        return memory;
    void *mapped = mmap(NULL, *bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    memory = mapped;
    madvise(memory, *bytes, MADV_NOHUGEPAGE);
    list_init(&free_buffers[BUFFER_SEND_POOL]);
    list_init(&free_buffers[BUFFER_RECEIVE_POOL]);
    for (size_t i = 0; i < BUFFERS; i++) {
        pool[i] = (struct buffer){.home = i % 2 ? BUFFER_SEND_POOL : BUFFER_RECEIVE_POOL,
                                  .data = memory + i * BUFFER_ROOM,
                                  .capacity = LARGEST_MESSAGE};
        buffer_free(&pool[i]);
    }
    return memory;
}

void buffer_pool_trim(void)
{
    for (int home = BUFFER_SEND_POOL; memory && home <= BUFFER_RECEIVE_POOL; home++)
        list_for_each (link, &free_buffers[home])
            madvise(buffer_at(link)->data, BUFFER_ROOM, MADV_DONTNEED);
}

// The one that was freed last is the likeliest to be in the cache.
struct buffer *buffer_take(enum buffer_home home)
{
    assert(memory && home != BUFFER_HEAP);
    if (list_is_empty(&free_buffers[home]))
        return NULL;
    struct buffer *buffer = buffer_at(free_buffers[home].previous);
    list_remove(&buffer->link);
    buffer->bytes = 0;
    return buffer;
}

struct buffer *buffer_allocate(size_t capacity)
{
    struct buffer *buffer = malloc(sizeof *buffer + capacity);
    if (!buffer)
        fatal(1, "out of memory for the network's messages; lower LUCID_OVERFLOW_LIMIT");
    *buffer = (struct buffer){.data = (char *)(buffer + 1), .capacity = capacity};
    return buffer;
}

struct buffer *buffer_move_to_heap(struct buffer *buffer, size_t capacity)
{
    struct buffer *copy = buffer_allocate(capacity > buffer->bytes ? capacity : buffer->bytes);
    copy->peer = buffer->peer;
    copy->bytes = buffer->bytes;
    memcpy(copy->data, buffer->data, buffer->bytes);
    buffer_free(buffer);
    return copy;
}

void buffer_free(struct buffer *buffer)
{
    if (buffer->home == BUFFER_HEAP)
        free(buffer);
    else
        list_append(&free_buffers[buffer->home], &buffer->link);
}

void buffer_free_all(struct list *buffers)
{
    list_for_each_safe (link, buffers)
        buffer_free(buffer_at(link));
    list_init(buffers);
}
