// Blocking on a socket without holding up messages.
#include "dynamic/aside.h"

#include "boot/boot.h"
#include "boot/helper.h"
#include "core/progress.h"
#include "transport/shm/shm.h"

#include <errno.h>

struct errand {
    int (*work)(void *argument);
    void *argument;
    int result;
    _Atomic bool done; // only ends the wait; joining the thread publishes its results
};

static void *run_errand(void *argument)
{
    struct errand *errand = argument;
    errand->result = errand->work(errand->argument);
    store_relaxed(&errand->done, true);
    shm_wake(boot.rank);
    return NULL;
}

static bool is_done(void *argument)
{
    return load_relaxed(&((struct errand *)argument)->done);
}

int run_aside(int (*work)(void *argument), void *argument)
{
    struct errand errand = {.work = work, .argument = argument};
    pthread_t thread;
    if (!helper_start(&thread, run_errand, &errand))
        return errno;
    wait_until(&(struct wait){
        .is_over = is_done, .argument = &errand, .peer = MPI_ANY_SOURCE, .tag = MPI_ANY_TAG});
    pthread_join(thread, NULL);
    return errand.result;
}
