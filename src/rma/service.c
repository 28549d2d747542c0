// Access by messages. A message is a batch: a header, the runs, then the operand.
//
// The target carries them out one at a time and in order, in a task, so they are atomic with no
// lock. Any thread that makes progress runs that task; the attendant sees to it that one does.
#include "rma/service.h"

#include "base/fatal.h"
#include "core/p2p.h"
#include "core/progress.h"
#include "rma/attendant.h"
#include "shm/mailbox.h"
#include "tool/counters.h"

#include <stdlib.h>

enum { REPLY_TAGS = 1 << 30, LARGEST_COMPARED = 16 };

struct header {
    int32_t reply_tag; // 0 if the old contents are not wanted
    int32_t bytes;
    uint16_t run_count, action;
    uint16_t op, element; // predefined handles, or 0
    char compare[LARGEST_COMPARED];
};

struct service {
    struct task task;
    struct comm *comm;
    struct request *request; // the receive of a batch, or the send of its reply
    bool is_replying;
    _Atomic bool closing, closed;
    _Atomic unsigned replies_asked;
    char message[sizeof(struct header) + BATCH_RUNS * sizeof(struct iovec) + BATCH_BYTES];
    char old[BATCH_BYTES], room[BATCH_BYTES];
};

static uint16_t handle_of(const void *object)
{
    return object ? -((const struct object *)object)->index : 0;
}

static void *object_of(uint16_t handle)
{
    return predefined_objects[handle];
}

static struct header encode(const struct batch *batch, int reply_tag)
{
    const struct change *change = &batch->change;

    struct header header;
    memset(&header, 0, sizeof header);
    header.reply_tag = reply_tag;
    header.bytes = (int32_t)batch->bytes;
    header.run_count = batch->run_count;
    header.action = change->action;
    header.op = handle_of(change->op);
    header.element = handle_of(change->element);
    if (change->compare)
        memcpy(header.compare, change->compare, batch->bytes);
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

static int send_batch(struct win *win, int rank, const struct batch *batch,
                      const struct span *operand, int reply_tag)
{
    const struct header header = encode(batch, reply_tag);
    const size_t run_bytes = batch->run_count * sizeof(struct iovec);
    const size_t bytes = sizeof header + run_bytes + operand->bytes;
    char *message = malloc(bytes);
    if (!message)
        return error_no_memory();
    memcpy(message, &header, sizeof header);
    memcpy(message + sizeof header, batch->runs, run_bytes);
    if (operand->bytes)
        span_read(operand, 0, message + sizeof header + run_bytes, operand->bytes);
    const int error = p2p_send(win->comm, TRAFFIC_USER, message, (int64_t)bytes,
                               predefined(MPI_BYTE), rank, TAG_BATCH);
    free(message);
    return error;
}

static void raise_to(_Atomic uint64_t *number, uint64_t value)
{
    uint64_t now = atomic_load(number);
    while (now < value && !atomic_compare_exchange_weak(number, &now, value))
        continue;
}

int service_send(struct win *win, int rank, const struct batch *batch, const struct span *operand,
                 void *old)
{
    struct target *target = &win->targets[rank];
    if (!old) {
        TRY(send_batch(win, rank, batch, operand, 0));
        atomic_fetch_add(&target->batches_sent, 1);
        return MPI_SUCCESS;
    }
    // A reply also confirms all that any thread sent before it was asked for.
    const uint64_t sent_before = atomic_load(&target->batches_sent);
    const int reply_tag =
        TAG_FIRST_REPLY + (int)(atomic_fetch_add(&win->service->replies_asked, 1) % REPLY_TAGS);
    TRY(send_batch(win, rank, batch, operand, reply_tag));
    TRY(p2p_recv(win->comm, TRAFFIC_USER, old, batch->bytes, predefined(MPI_BYTE), rank, reply_tag,
                 NULL));
    raise_to(&target->batches_confirmed, sent_before);
    return MPI_SUCCESS;
}

int service_confirm(struct win *win, int rank)
{
    const struct target *target = &win->targets[rank];
    if (atomic_load(&target->batches_confirmed) == atomic_load(&target->batches_sent))
        return MPI_SUCCESS;
    struct batch empty = {.change.action = ACTION_KEEP};
    return service_send(win, rank, &empty, &(struct span){0}, empty.runs);
}

static int await_batch(struct service *service)
{
    service->is_replying = false;
    return p2p_irecv(service->comm, TRAFFIC_USER, service->message, sizeof service->message,
                     predefined(MPI_BYTE), MPI_ANY_SOURCE, TAG_BATCH, &service->request);
}

static int answer_batch(struct service *service, int origin)
{
    struct header header;
    memcpy(&header, service->message, sizeof header);
    const char *runs = service->message + sizeof header;
    struct batch batch;
    decode(&header, runs, &batch);
    counter_add(window_requests_served, 1);
    batch_apply(&batch, own_process, runs + batch.run_count * sizeof(struct iovec),
                header.reply_tag ? service->old : NULL, service->room);
    if (!header.reply_tag)
        return await_batch(service);
    service->is_replying = true;
    return p2p_isend(service->comm, TRAFFIC_USER, service->old, batch.bytes, predefined(MPI_BYTE),
                     origin, header.reply_tag, &service->request);
}

static enum task_result end_service(struct service *service)
{
    service->request->type->cancel(service->request);
    request_abandon(service->request);
    atomic_store(&service->closed, true);
    shm_wake(own_process);
    return TASK_DONE;
}

static enum task_result serve(struct task *task)
{
    struct service *service = container_of(task, struct service, task);
    if (!request_is_complete(service->request))
        return atomic_load(&service->closing) && !service->is_replying ? end_service(service)
                                                                       : TASK_IDLE;
    MPI_Status status;
    if (request_finish(&service->request, &status) ||
        (service->is_replying ? await_batch(service) : answer_batch(service, status.MPI_SOURCE)))
        fatal(1, "cannot answer a one-sided access: %s", thread_self()->error_text);
    return TASK_MOVED;
}

int service_open(struct win *win)
{
    struct service *service = malloc(sizeof *service);
    if (!service)
        return error_no_memory();
    // The buffers take memory only as they are used.
    memset(service, 0, offsetof(struct service, message));
    service->task.advance = serve;
    service->comm = win->comm;
    int error = attendant_hire();
    if (!error && (error = await_batch(service)))
        attendant_dismiss();
    if (error) {
        free(service);
        return error;
    }
    win->service = service;
    task_start(win->comm, &service->task);
    return MPI_SUCCESS;
}

static bool is_closed(void *service)
{
    return atomic_load(&((struct service *)service)->closed);
}

void service_close(struct win *win)
{
    struct service *service = win->service;
    if (!service)
        return;
    atomic_store(&service->closing, true);
    wait_until(&(struct wait){.is_over = is_closed,
                              .argument = service,
                              .comm = win->comm,
                              .peer = MPI_ANY_SOURCE,
                              .tag = TAG_BATCH});
    attendant_dismiss();
    free(service);
    win->service = NULL;
}
