// How the benchmarks' jobs wait to be saved, and see for how long that holds them up.
#pragma once

#include <mpi.h>
#include <unistd.h>

// Returns the longest time between two looks.
static inline double await_file(const char *name)
{
    double longest = 0;
    for (double last = MPI_Wtime(); access(name, F_OK);) {
        usleep(1000);
        const double now = MPI_Wtime();
        longest = now - last > longest ? now - last : longest;
        last = now;
    }
    return longest;
}
