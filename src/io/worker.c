// Runs large nonblocking independent accesses on a thread of their file, in the order of their
// calls. They block in system calls, so the progress thread cannot run them.
#include "boot/threads.h"
#include "comm/failure.h"
#include "core/progress.h"
#include "io/access.h"
#include "mpit/settings.h"
#include "object/status.h"
#include "os/os.h"

#include <stdlib.h>

// A smaller access takes little longer than handing it to another thread.
enum { LEAST_BYTES = 512 << 10 };

struct queued_access {
    struct access access;
    struct request *request;
    struct failure failure;
    struct list link;
};

struct file_worker {
    pthread_t thread;
    struct lock lock; // It guards `queue`. The worker takes it at every thread level.
    struct list queue;
    _Atomic uint32_t signals; // incremented for each access, and to stop the thread
    _Atomic int unfinished;
    _Atomic bool must_stop;
};

static struct queued_access *take_next(struct file_worker *worker)
{
    WITH_LOCK_ALWAYS(&worker->lock);
    if (list_is_empty(&worker->queue))
        return NULL;
    struct list *first = worker->queue.next;
    list_remove(first);
    return container_of(first, struct queued_access, link);
}

// It touches no object's references and no pool, so it needs none of the library's locks.
static void *work(void *argument)
{
    struct file_worker *worker = argument;
    for (;;) {
        const uint32_t signals = atomic_load(&worker->signals);
        struct queued_access *queued = take_next(worker);
        if (queued) {
            failure_note(&queued->failure, access_move(&queued->access));
            if (queued->failure.class)
                queued->access.stream.done = 0;
            status_set_bytes(&queued->request->status, queued->access.stream.done);
            atomic_fetch_sub(&worker->unfinished, 1);
            request_complete(queued->request);
        } else if (atomic_load(&worker->must_stop)) {
            return NULL;
        } else {
            futex_wait(&worker->signals, signals, FUTEX_FOREVER);
        }
    }
}

static void signal_worker(struct file_worker *worker)
{
    atomic_fetch_add(&worker->signals, 1);
    futex_wake(&worker->signals, 1);
}

static struct file_worker *start_worker(void)
{
    struct file_worker *worker = malloc(sizeof *worker);
    if (!worker)
        return NULL;
    *worker = (struct file_worker){.lock = LOCK_INIT(file), .queue = LIST_EMPTY(worker->queue)};
    STARTING_PASSIVE_THREADS();
    if (helper_start(&worker->thread, work, worker))
        return worker;
    free(worker);
    return NULL;
}

static struct file_worker *worker_of(struct file *file)
{
    lock_acquire(&file->collectives_lock);
    if (!load_relaxed(&file->worker))
        store_release(&file->worker, start_worker()); // pairs with worker_await
    lock_release(&file->collectives_lock);
    return load_relaxed(&file->worker);
}

static int outcome(struct request *request)
{
    const struct queued_access *queued = request->state;
    return failure_raise(&queued->failure, -1);
}

static int release(struct request *request)
{
    struct queued_access *queued = request->state;
    access_end(&queued->access);
    object_release(queued->access.stream.type);
    free(queued);
    return MPI_SUCCESS;
}

// An access that takes locks, or calls the program's conversion functions, stays on its own thread.
bool worker_take(const struct access *access, struct request **request)
{
    static const struct request_type type = {
        .name = "a file access", .outcome = outcome, .free = release, .ends_by_itself = true};
    struct file *file = access->file;
    if (access->stream.bytes < LEAST_BYTES || !setting(background_progress) || file->atomic ||
        access_runs_program_code(access) ||
        (access_writes(access) && disk_writes_need_lock(&file->disk)))
        return false;
    struct file_worker *worker = worker_of(file);
    struct queued_access *queued = worker ? malloc(sizeof *queued) : NULL;
    struct request *made = queued ? request_create(&type, file) : NULL;
    if (!made) {
        free(queued);
        return false;
    }
    *queued = (struct queued_access){*access, made};
    object_retain(access->stream.type);
    made->state = queued;
    *request = made;
    atomic_fetch_add(&worker->unfinished, 1);
    lock_acquire_always(&worker->lock);
    list_append(&worker->queue, &queued->link);
    lock_release_always(&worker->lock);
    signal_worker(worker);
    return true;
}

static bool is_idle(void *argument)
{
    const struct file_worker *worker = argument;
    return !atomic_load(&worker->unfinished);
}

void worker_await(struct file *file)
{
    struct file_worker *worker = load_acquire(&file->worker);
    if (worker && !is_idle(worker))
        wait_until(&(struct wait){is_idle, worker, NULL, MPI_ANY_SOURCE, MPI_ANY_TAG});
}

void worker_stop(struct file *file)
{
    struct file_worker *worker = atomic_exchange(&file->worker, NULL);
    if (!worker)
        return;
    atomic_store(&worker->must_stop, true);
    signal_worker(worker);
    pthread_join(worker->thread, NULL);
    free(worker);
}
