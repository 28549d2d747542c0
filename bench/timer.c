// Times a row in batches, within a budget of time.
#include "bench.h"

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
    timer->sample[timer->samples].line[0] = placement_measure();
    timer->excused = 0;
    timer->started = MPI_Wtime();
}

void timer_stop(struct timer *timer, long operations_per_step)
{
    double mine = MPI_Wtime() - timer->started - timer->excused, before = timer->elapsed;
    MPI_Allreduce(&mine, &timer->elapsed, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    // One long batch may be a first touch or an interruption; two in a row end the warm-up.
    bool warm = before >= timer->batch_seconds && timer->elapsed >= timer->batch_seconds;
    if (timer->samples == 0 && !warm)
        return;
    struct sample *sample = &timer->sample[timer->samples++];
    sample->seconds = timer->elapsed / (double)(timer->steps * operations_per_step);
    sample->line[1] = placement_measure();
    timer->budget -= timer->elapsed;
}
