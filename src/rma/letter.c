// Writes and reads the letters to a window's services.
#include "rma/letter.h"

#include "core/p2p.h"

#include "rma/desk.h"

#include <stdlib.h>

_Static_assert((int)TAG_COMPLETE < TAG_DESK, "they share the window's communicator");

static uint16_t handle_of(const void *object)
{
    return object ? -((const struct object *)object)->index : 0;
}

static void *object_of(uint16_t handle)
{
    return predefined_objects[handle];
}

int letter_send(const struct win *win, int rank, const struct letter *letter, int tag)
{
    static const struct batch no_batch = {.change.action = ACTION_KEEP};
    const struct batch *batch = letter->batch ? letter->batch : &no_batch;
    struct letter_header header = {.tag = tag,
                                   .bytes = (int32_t)batch->bytes,
                                   .run_count = batch->run_count,
                                   .errand = letter->errand,
                                   .action = batch->change.action,
                                   .op = handle_of(batch->change.op),
                                   .element = handle_of(batch->change.element)};
    if (batch->change.compare)
        memcpy(header.compare, batch->change.compare, header.bytes);

    const size_t run_bytes = header.run_count * sizeof(struct iovec);
    const size_t bytes = sizeof header + run_bytes + letter->operand.bytes;
    char *message = malloc(bytes);
    if (!message)
        return error_no_memory();
    memcpy(message, &header, sizeof header);
    memcpy(message + sizeof header, batch->runs, run_bytes);
    if (letter->operand.bytes)
        span_read(&letter->operand, 0, message + sizeof header + run_bytes, letter->operand.bytes);
    const int error = p2p_send(win->comm, TRAFFIC_USER, message, (int64_t)bytes,
                               predefined(MPI_BYTE), rank, TAG_DESK);
    free(message);
    return error;
}

const char *letter_read(const char *message, struct letter_header *header, struct batch *batch)
{
    memcpy(header, message, sizeof *header);
    if (header->run_count > BATCH_RUNS || header->bytes < 0 ||
        (header->errand <= ERRAND_FETCH && header->bytes > BATCH_BYTES) ||
        header->element >= PREDEFINED_HANDLES || header->op >= PREDEFINED_HANDLES)
        return NULL;
    batch->change = (struct change){header->action, object_of(header->element),
                                    object_of(header->op), header->compare};
    batch->run_count = header->run_count;
    batch->bytes = header->bytes;
    const size_t run_bytes = header->run_count * sizeof(struct iovec);
    memcpy(batch->runs, message + sizeof *header, run_bytes);
    return message + sizeof *header + run_bytes;
}
