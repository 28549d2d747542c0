// Times a row in batches, within a budget of time.
#include "bench.h"
#include <stdlib.h>

enum { FEWEST_BATCHES = 3 };

struct timer timer_make(double batch_seconds, double budget)
{
    return (struct timer){.steps = 1, .batch_seconds = batch_seconds, .budget = budget};
}

bool timer_next(struct timer *timer)
{
    if (timer->batch > 0 && timer->samples == 0 && timer->elapsed < timer->batch_seconds)
        timer->steps *= 2;
    timer->batch++;
    return timer->samples < FEWEST_BATCHES || (timer->budget > 0 && timer->samples < MOST_BATCHES);
}

void timer_start(struct timer *timer)
{
    MPI_Barrier(MPI_COMM_WORLD);
    timer->started = MPI_Wtime();
}

void timer_stop(struct timer *timer, long operations_per_step)
{
    double mine = MPI_Wtime() - timer->started, before = timer->elapsed;
    MPI_Allreduce(&mine, &timer->elapsed, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    // One long batch may be a first touch or an interruption; two in a row end the warm-up.
    bool warm = before >= timer->batch_seconds && timer->elapsed >= timer->batch_seconds;
    if (timer->samples == 0 && !warm)
        return;
    timer->sample[timer->samples++] = timer->elapsed / (double)(timer->steps * operations_per_step);
    timer->budget -= timer->elapsed;
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double timer_median(struct timer *timer)
{
    qsort(timer->sample, (size_t)timer->samples, sizeof *timer->sample, compare_doubles);
    return timer->sample[timer->samples / 2];
}
