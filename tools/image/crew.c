// A few threads that work through a list of runs of pages.
#include "crew.h"

#include "common.h"
#include "report.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { CREW_SIZE = 6, RUN_BYTES = RUN_PAGES * PAGE };

struct crew {
    const struct crew_work *work;
    pthread_t leader;
    // Both are sequentially consistent.
    _Atomic size_t next;
    char *_Atomic problem;
};

static void *take_tasks(void *argument)
{
    struct crew *crew = argument;
    const struct crew_work *work = crew->work;
    char *buffer = checked(aligned_alloc(RUN_BYTES, 2 * RUN_BYTES));
    madvise(buffer, RUN_BYTES, MADV_HUGEPAGE); // a disk takes one piece faster than 512
    for (size_t task; !crew->problem && (task = crew->next++) < work->tasks;) {
        if (pthread_equal(pthread_self(), crew->leader))
            show_progress(work->verb, work->bytes / work->tasks * task, work->bytes);
        char *problem = work->run(work->context, task, buffer), *none = NULL;
        if (problem && !atomic_compare_exchange_strong(&crew->problem, &none, problem))
            free(problem);
    }
    free(buffer);
    return NULL;
}

char *crew_run(const struct crew_work *work)
{
    struct crew crew = {.work = work, .leader = pthread_self()};
    pthread_t threads[CREW_SIZE - 1];
    size_t started = 0;
    while (started < length_of(threads) &&
           pthread_create(&threads[started], NULL, take_tasks, &crew) == 0)
        started++;
    take_tasks(&crew);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    show_progress(work->verb, work->bytes, work->bytes);
    return crew.problem;
}
