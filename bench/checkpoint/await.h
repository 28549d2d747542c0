// Lets a benchmark's job wait to be saved, and measures how long the checkpoint pauses it.
#pragma once

#include <mpi.h>
#include <unistd.h>

// Polls until the file exists. Returns the longest time between two polls.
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
