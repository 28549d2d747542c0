// Access by messages. A message is a batch: a header, the runs, then the operand. The target's desk
// carries them out one at a time, so they are atomic with no lock.
#include "rma/service.h"

#include "core/p2p.h"
#include "rma/desk.h"
#include "rma/lock_queue.h"
#include "rma/regions.h"
#include "shm/mailbox.h"
#include "tool/counters.h"

#include <stdlib.h>

enum { LARGEST_COMPARED = 16 };

_Static_assert((int)TAG_COMPLETE < TAG_DESK, "they share the window's communicator");

enum errand { ERRAND_ACCESS, ERRAND_CHECK, ERRAND_LOCK_SHARED, ERRAND_LOCK_ALONE, ERRAND_UNLOCK };

struct header {
    int32_t reply_tag; // 0 if no reply is wanted
    int32_t bytes;
    uint16_t run_count;
    uint8_t errand, action;
    uint16_t op, element; // predefined handles, or 0
    char compare[LARGEST_COMPARED];
};

struct service {
    struct desk desk;
    struct win *win;
    struct lock_queue lock;
    int64_t gap;
    char message[sizeof(struct header) + BATCH_RUNS * sizeof(struct iovec) + BATCH_BYTES];
    char old[BATCH_BYTES], room[BATCH_BYTES];
};

// One message, as its origin sees it.
struct letter {
    enum errand errand;
    const struct batch *batch;
    struct span operand;
};

static const struct batch no_batch = {.change.action = ACTION_KEEP};

static uint16_t handle_of(const void *object)
{
    return object ? -((const struct object *)object)->index : 0;
}

static void *object_of(uint16_t handle)
{
    return predefined_objects[handle];
}

static struct header encode(const struct letter *letter, int reply_tag)
{
    const struct change *change = &letter->batch->change;
    struct header header = {.reply_tag = reply_tag,
                            .bytes = (int32_t)letter->batch->bytes,
                            .run_count = letter->batch->run_count,
                            .errand = letter->errand,
                            .action = change->action,
                            .op = handle_of(change->op),
                            .element = handle_of(change->element)};
    if (change->compare)
        memcpy(header.compare, change->compare, header.bytes);
    return header;
}

static void decode(const struct header *header, const char *runs, struct batch *batch)
{
    batch->change = (struct change){header->action, object_of(header->element),
                                    object_of(header->op), header->compare};
    batch->run_count = header->run_count;
    batch->bytes = header->bytes;
    memcpy(batch->runs, runs, header->run_count * sizeof(struct iovec));
}

static int send_letter(struct win *win, int rank, const struct letter *letter, int reply_tag)
{
    const struct header header = encode(letter, reply_tag);
    const size_t run_bytes = header.run_count * sizeof(struct iovec);
    const size_t bytes = sizeof header + run_bytes + letter->operand.bytes;
    char *message = malloc(bytes);
    if (!message)
        return error_no_memory();
    memcpy(message, &header, sizeof header);
    memcpy(message + sizeof header, letter->batch->runs, run_bytes);
    if (letter->operand.bytes)
        span_read(&letter->operand, 0, message + sizeof header + run_bytes, letter->operand.bytes);
    const int error = p2p_send(win->comm, TRAFFIC_USER, message, (int64_t)bytes,
                               predefined(MPI_BYTE), rank, TAG_DESK);
    free(message);
    return error;
}

static int tell(struct win *win, int rank, const struct letter *letter)
{
    TRY(send_letter(win, rank, letter, 0));
    atomic_fetch_add(&win->targets[rank].batches_sent, 1);
    return MPI_SUCCESS;
}

static void raise_to(_Atomic uint64_t *number, uint64_t value)
{
    uint64_t now = atomic_load(number);
    while (now < value && !atomic_compare_exchange_weak(number, &now, value))
        continue;
}

// A reply also confirms all that any thread sent before it was asked for.
static int ask(struct win *win, int rank, const struct letter *letter, void *reply, int64_t bytes)
{
    struct target *target = &win->targets[rank];
    const uint64_t sent_before = atomic_load(&target->batches_sent);
    const int reply_tag = desk_new_reply_tag();
    TRY(send_letter(win, rank, letter, reply_tag));
    TRY(p2p_recv(win->comm, TRAFFIC_USER, reply, bytes, predefined(MPI_BYTE), rank, reply_tag,
                 NULL));
    raise_to(&target->batches_confirmed, sent_before);
    return MPI_SUCCESS;
}

int service_send(struct win *win, int rank, const struct batch *batch, const struct span *operand,
                 void *old)
{
    const struct letter letter = {ERRAND_ACCESS, batch, *operand};
    return old ? ask(win, rank, &letter, old, batch->bytes) : tell(win, rank, &letter);
}

int service_confirm(struct win *win, int rank)
{
    const struct target *target = &win->targets[rank];
    if (atomic_load(&target->batches_confirmed) == atomic_load(&target->batches_sent))
        return MPI_SUCCESS;
    return ask(win, rank, &(struct letter){ERRAND_ACCESS, .batch = &no_batch}, NULL, 0);
}

int service_find_gap(struct win *win, int rank, const struct batch *batch, int64_t *gap)
{
    return ask(win, rank, &(struct letter){ERRAND_CHECK, .batch = batch}, gap, sizeof *gap);
}

int service_lock(struct win *win, int rank, enum lock_mode mode)
{
    const enum errand errand = mode == MODE_SHARED ? ERRAND_LOCK_SHARED : ERRAND_LOCK_ALONE;
    return ask(win, rank, &(struct letter){errand, .batch = &no_batch}, NULL, 0);
}

int service_unlock(struct win *win, int rank)
{
    return tell(win, rank, &(struct letter){ERRAND_UNLOCK, .batch = &no_batch});
}

static int change_lock(struct service *service, const struct header *header, int origin)
{
    const enum lock_mode mode = header->errand == ERRAND_LOCK_SHARED ? MODE_SHARED : MODE_EXCLUSIVE;
    if (header->errand == ERRAND_UNLOCK)
        lock_queue_release(&service->lock);
    else
        lock_queue_join(&service->lock, (struct lock_wish){origin, header->reply_tag, mode});
    for (struct lock_wish wish; lock_queue_grant(&service->lock, &wish);) {
        struct request *grant;
        TRY(p2p_isend(service->desk.comm, TRAFFIC_USER, NULL, 0, predefined(MPI_BYTE), wish.origin,
                      wish.reply_tag, &grant));
        request_abandon(grant);
    }
    return MPI_SUCCESS;
}

// Only messages through the origin order these accesses with those of the program's threads, and
// the thread sanitizer cannot follow an order through another process.
#ifdef __SANITIZE_THREAD__
void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);
#define ON_BEHALF_OF_ORIGIN(access)                           \
    (AnnotateIgnoreWritesBegin(__FILE__, __LINE__), (access), \
     AnnotateIgnoreWritesEnd(__FILE__, __LINE__))
#else
#define ON_BEHALF_OF_ORIGIN(access) (access)
#endif

static int answer(struct desk *desk, int origin)
{
    struct service *service = container_of(desk, struct service, desk);
    struct header header;
    memcpy(&header, service->message, sizeof header);
    if (header.errand > ERRAND_CHECK)
        return change_lock(service, &header, origin);
    const char *runs = service->message + sizeof header;
    struct batch batch;
    decode(&header, runs, &batch);
    if (header.errand == ERRAND_CHECK) {
        TRY(regions_find_gap(service->win, &batch, &service->gap));
        return desk_reply(desk, &service->gap, sizeof service->gap, origin, header.reply_tag);
    }
    counter_add(window_requests_served, 1);
    ON_BEHALF_OF_ORIGIN(batch_apply(&batch, own_process,
                                    runs + batch.run_count * sizeof(struct iovec),
                                    header.reply_tag ? service->old : NULL, service->room));
    return header.reply_tag ? desk_reply(desk, service->old, batch.bytes, origin, header.reply_tag)
                            : MPI_SUCCESS;
}

int service_open(struct win *win)
{
    // Its buffers take memory only as they are used.
    struct service *service = malloc(sizeof *service);
    if (!service)
        return error_no_memory();
    service->win = win;
    service->lock = (struct lock_queue){.waiting = LIST_EMPTY(service->lock.waiting)};
    service->desk = (struct desk){.comm = win->comm,
                                  .message = service->message,
                                  .room = sizeof service->message,
                                  .answer = answer};
    const int error = desk_open(&service->desk);
    if (error)
        free(service);
    else
        win->service = service;
    return error;
}

void service_close(struct win *win)
{
    if (win->service)
        desk_close(&win->service->desk);
    free(win->service);
    win->service = NULL;
}
