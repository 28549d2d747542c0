// Answers messages one at a time and in order, even while the program computes.
#include "rma/desk.h"

#include "base/fatal.h"
#include "core/p2p.h"
#include "core/progress_thread.h"
#include "transport/shm/mailbox.h"

enum { REPLY_TAGS = 1 << 30 };

int desk_new_reply_tag(void)
{
    static _Atomic unsigned asked;
    return TAG_DESK + 1 + (int)(atomic_fetch_add(&asked, 1) % REPLY_TAGS);
}

static int await_message(struct desk *desk)
{
    desk->is_answering = false;
    return p2p_irecv(desk->comm, TRAFFIC_USER, desk->message, desk->room, predefined(MPI_BYTE),
                     MPI_ANY_SOURCE, TAG_DESK, &desk->request);
}

int desk_reply(struct desk *desk, const void *data, int64_t bytes, int origin, int tag)
{
    desk->is_answering = true;
    return p2p_isend(desk->comm, TRAFFIC_USER, data, bytes, predefined(MPI_BYTE), origin, tag,
                     &desk->request);
}

int desk_receive(struct desk *desk, void *data, int64_t bytes, int origin, int tag)
{
    desk->is_answering = true;
    return p2p_irecv(desk->comm, TRAFFIC_USER, data, bytes, predefined(MPI_BYTE), origin, tag,
                     &desk->request);
}

static int take_turn(struct desk *desk)
{
    MPI_Status status;
    TRY(request_finish(&desk->request, &status));
    if (desk->is_answering)
        return await_message(desk);
    TRY(desk->answer(desk, status.MPI_SOURCE));
    return desk->is_answering ? MPI_SUCCESS : await_message(desk);
}

static enum task_result shut(struct desk *desk)
{
    desk->request->type->cancel(desk->request);
    request_abandon(desk->request);
    atomic_store(&desk->closed, true);
    shm_wake(own_process);
    return TASK_DONE;
}

static enum task_result serve(struct task *task)
{
    struct desk *desk = container_of(task, struct desk, task);
    if (!request_is_complete(desk->request))
        return atomic_load(&desk->closing) && !desk->is_answering ? shut(desk) : TASK_IDLE;
    if (take_turn(desk))
        fatal(1, "cannot answer another rank's access: %s", thread_self()->error_text);
    return TASK_MOVED;
}

int desk_open(struct desk *desk)
{
    WITHOUT_CALL_LOCK();
    TRY(progress_thread_retain(PROGRESS_MESSAGES));
    const int error = await_message(desk);
    if (error) {
        progress_thread_release(PROGRESS_MESSAGES);
        return error;
    }
    desk->task.advance = serve;
    task_start(desk->comm, &desk->task);
    return MPI_SUCCESS;
}

static bool is_closed(void *desk)
{
    return atomic_load(&((struct desk *)desk)->closed);
}

void desk_close(struct desk *desk)
{
    atomic_store(&desk->closing, true);
    wait_until(&(struct wait){.is_over = is_closed,
                              .argument = desk,
                              .comm = desk->comm,
                              .peer = MPI_ANY_SOURCE,
                              .tag = TAG_DESK});
    WITHOUT_CALL_LOCK();
    progress_thread_release(PROGRESS_MESSAGES);
}
