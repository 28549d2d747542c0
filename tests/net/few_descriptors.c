// A soft limit on descriptors that leaves no room for connections does not stall a job, whether it
// was set before MPI_Init or the program has since used all that it allows.
// RUN: ranks=5 threads LUCID_TRANSPORT=net
// RUN: ranks=3 threads LUCID_TRANSPORT=net AFTER_INIT=1
#include "check.h"

#include <sys/resource.h>
#include <unistd.h>

static void set_soft_limit(rlim_t descriptors)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = descriptors;
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

int main(void)
{
    enum { FEW = 12, SOME = 40, EACH = 4000 };
    const bool is_before = !getenv("AFTER_INIT");
    if (is_before)
        set_soft_limit(FEW);
    MPI_Init(NULL, NULL);
    if (!is_before) {
        set_soft_limit(SOME);
        for (int fd = 0; fd >= 0 && fd < SOME;)
            fd = dup(STDIN_FILENO);
    }
    const int size = size_of(MPI_COMM_WORLD);
    int *out = allocate(2 * sizeof(int) * size * EACH), *in = out + (size_t)size * EACH;
    for (int i = 0; i < size * EACH; i++)
        out[i] = rank_in(MPI_COMM_WORLD);
    MPI_Alltoall(out, EACH, MPI_INT, in, EACH, MPI_INT, MPI_COMM_WORLD);
    for (int i = 0; i < size * EACH; i++)
        CHECK_EQUAL(in[i], i / EACH);
    free(out);
    MPI_Finalize();
}
