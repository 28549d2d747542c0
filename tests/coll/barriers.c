// Nobody leaves a barrier before all have entered it, and a rank that has gone to sleep in a
// collective is woken.
// RUN: ranks=1,2,3,5,8,9,70
// RUN: ranks=4,19 LUCID_SPIN_TIME=0
// RUN: ranks=5,31 TEST_DOMAINS=1
#include "coll/trial.h"

#include <unistd.h>

static void barrier(const struct trial *trial)
{
    MPI_Request request;
    if (trial->form == BLOCKING)
        MPI_Barrier(trial->comm);
    else if (trial->form == NONBLOCKING)
        MPI_Ibarrier(trial->comm, &request);
    else
        MPI_Barrier_init(trial->comm, MPI_INFO_NULL, &request);
    run_request(trial, &request);
}

// The times can be compared because all ranks read the same clock.
static void run(struct trial *trial)
{
    pick_algorithm(trial, "barrier");
    if (at_root(trial))
        usleep(300);
    const double entered = MPI_Wtime();
    barrier(trial);
    const double left = MPI_Wtime();
    double last_entered;
    MPI_Allreduce(&entered, &last_entered, 1, MPI_DOUBLE, MPI_MAX, trial->comm);
    CHECK(left >= last_entered);
}

int main(void)
{
    run_trials(60, run);
}
