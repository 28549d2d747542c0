// Answers letters. The desk takes them one at a time, so accesses are atomic with no lock.
#include "rma/service.h"

#include "core/p2p.h"
#include "mpit/counters.h"
#include "rma/desk.h"
#include "rma/gate.h"
#include "rma/letter.h"
#include "rma/lock_queue.h"
#include "rma/regions.h"
#include "transport/shm/mailbox.h"

#include <stdlib.h>

struct service {
    struct desk desk;
    struct win *win;
    struct extent extent;
    struct lock_queue lock;
    struct gate gate;
    int64_t gap;
    char message[sizeof(struct letter_header) + BATCH_RUNS * sizeof(struct iovec) + BATCH_BYTES];
    char old[BATCH_BYTES], room[BATCH_BYTES];
};

static int change_lock(struct service *service, enum errand errand, int origin, int tag)
{
    const enum lock_mode mode = errand == ERRAND_LOCK_ALONE ? MODE_EXCLUSIVE : MODE_SHARED;
    if (errand == ERRAND_UNLOCK)
        lock_queue_release(&service->lock);
    else
        lock_queue_join(&service->lock, (struct lock_wish){origin, tag, mode});
    for (struct lock_wish wish; lock_queue_grant(&service->lock, &wish);) {
        struct request *grant;
        TRY(p2p_isend(service->desk.comm, TRAFFIC_USER, &service->extent, sizeof service->extent,
                      predefined(MPI_BYTE), wish.origin, wish.reply_tag, &grant));
        request_abandon(grant);
    }
    return MPI_SUCCESS;
}

// Only messages through the origin order these accesses with those of the program's threads, and
// the thread sanitizer cannot follow an order through another process. A long run moves later, by
// whichever thread makes progress, so its bytes are exempt instead; that cannot be taken back.
#ifdef __SANITIZE_THREAD__
void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);
void AnnotateBenignRaceSized(const char *file, int line, const volatile void *start, size_t bytes,
                             const char *reason);
#define ON_BEHALF_OF_ORIGIN(access)                           \
    (AnnotateIgnoreWritesBegin(__FILE__, __LINE__), (access), \
     AnnotateIgnoreWritesEnd(__FILE__, __LINE__))
#else
#define ON_BEHALF_OF_ORIGIN(access) (access)
#endif

static void *run_on_behalf_of_origin(const struct batch *batch)
{
    void *start = batch->runs[0].iov_base;
#ifdef __SANITIZE_THREAD__
    AnnotateBenignRaceSized(__FILE__, __LINE__, start, batch->bytes, "ordered by the origin");
#endif
    return start;
}

static int carry_out(struct service *service, enum errand errand, const struct batch *batch,
                     const char *operand, int origin, int tag)
{
    struct desk *desk = &service->desk;
    counter_add(window_requests_served, 1);
    if (errand == ERRAND_PUT_RUN)
        return desk_receive(desk, run_on_behalf_of_origin(batch), batch->bytes, origin, tag);
    if (errand == ERRAND_GET_RUN)
        return desk_reply(desk, run_on_behalf_of_origin(batch), batch->bytes, origin, tag);
    char *old = errand == ERRAND_FETCH ? service->old : NULL;
    ON_BEHALF_OF_ORIGIN(batch_apply(batch, own_process, operand, old, service->room));
    return tag ? desk_reply(desk, old, old ? batch->bytes : 0, origin, tag) : MPI_SUCCESS;
}

static int answer(struct desk *desk, int origin)
{
    struct service *service = container_of(desk, struct service, desk);
    struct letter_header header;
    struct batch batch;
    const char *operand = letter_read(service->message, &header, &batch);
    if (!operand)
        return error_set(MPI_ERR_INTERN, "rank %d has sent a damaged one", origin);
    switch (header.errand) {
    case ERRAND_CHANGE:
    case ERRAND_FETCH:
    case ERRAND_PUT_RUN:
    case ERRAND_GET_RUN:
        return carry_out(service, header.errand, &batch, operand, origin, header.tag);
    case ERRAND_CHECK:
        TRY(regions_find_gap(service->win, &batch, &service->gap));
        return desk_reply(desk, &service->gap, sizeof service->gap, origin, header.tag);
    case ERRAND_DESCRIBE:
        return desk_reply(desk, &service->extent, sizeof service->extent, origin, header.tag);
    case ERRAND_UNLOCK:
    case ERRAND_LOCK_SHARED:
    case ERRAND_LOCK_ALONE:
        return change_lock(service, header.errand, origin, header.tag);
    default:
        return gate_take(&service->gate, header.errand, origin, header.tag);
    }
}

int service_open(struct win *win)
{
    // Its buffers take memory only as they are used.
    struct service *service = malloc(sizeof *service);
    if (!service)
        return error_no_memory();
    const struct target *own = &win->targets[win->comm->rank];
    service->win = win;
    service->extent = (struct extent){own->base, own->size, own->disp_unit};
    service->lock = (struct lock_queue){.waiting = LIST_EMPTY(service->lock.waiting)};
    gate_init(&service->gate, win);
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
