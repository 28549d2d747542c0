// Runs a blocking call in a helper thread, so that the calling thread can keep making progress.
#include "dynamic/handshake.h"

#include "boot/boot.h"
#include "boot/threads.h"
#include "core/progress.h"
#include "transport/shm/shm.h"

#include <errno.h>

struct blocking_call {
    int (*work)(void *argument);
    void *argument;
    int result;
    _Atomic bool done; // relaxed, because pthread_join is what publishes the results
};

static void *run_call(void *argument)
{
    struct blocking_call *call = argument;
    call->result = call->work(call->argument);
    store_relaxed(&call->done, true);
    shm_wake(boot.rank);
    return NULL;
}

static bool is_done(void *argument)
{
    return load_relaxed(&((struct blocking_call *)argument)->done);
}

int run_in_helper_thread(int (*work)(void *argument), void *argument)
{
    struct blocking_call call = {.work = work, .argument = argument};
    pthread_t thread;
    if (!helper_start(&thread, run_call, &call))
        return errno;
    // A wait with no communicator cannot fail.
    wait_until(&(struct wait){
        .is_over = is_done, .argument = &call, .peer = MPI_ANY_SOURCE, .tag = MPI_ANY_TAG});
    pthread_join(thread, NULL);
    return call.result;
}
