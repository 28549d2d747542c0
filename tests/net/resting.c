// A rank that waits long wakes seldom, even where the provider has no descriptor to sleep on.
// RUN: ranks=2 threads LUCID_TRANSPORT=net
// RUN: ranks=2 threads LUCID_TRANSPORT=net LUCID_NET_PROVIDER=udp
#include "check.h"

#include <sys/resource.h>
#include <unistd.h>

enum { MILLISECONDS = 1200 };

static long sleeps(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    const long before = sleeps();
    const double start = MPI_Wtime();
    if (rank_in(MPI_COMM_WORLD) == 0)
        usleep(MILLISECONDS * 1000);
    MPI_Barrier(MPI_COMM_WORLD);
    const double milliseconds = (MPI_Wtime() - start) * 1000;
    CHECK(sleeps() - before < milliseconds / 3);
    MPI_Finalize();
}
