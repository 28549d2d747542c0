// With ranks on several hosts, small collectives go by hosts: only the first rank of each uses the
// network. test_spread.py runs it.
#include "hosts.h"
#include "watch.h"

#define WORLD MPI_COMM_WORLD

int main(void)
{
    MPI_Init(NULL, NULL);
    const struct variable peers = watch_variable("network_peers", COUNTER, WORLD),
                          last[] = {watch_variable("barrier_last_algorithm", STATE, WORLD),
                                    watch_variable("bcast_last_algorithm", STATE, WORLD),
                                    watch_variable("reduce_last_algorithm", STATE, WORLD),
                                    watch_variable("allreduce_last_algorithm", STATE, WORLD),
                                    watch_variable("allgather_last_algorithm", STATE, WORLD)};
    const int size = size_of(WORLD);
    int one = 1, sum, *all = allocate(size * sizeof *all);
    MPI_Request request;
    MPI_Barrier(WORLD);
    MPI_Bcast(&one, 1, MPI_INT, size - 1, WORLD);
    MPI_Reduce(&one, &sum, 1, MPI_INT, MPI_SUM, size - 1, WORLD);
    MPI_Iallreduce(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allgather(&sum, 1, MPI_INT, all, 1, MPI_INT, WORLD);
    for (size_t i = 0; i < sizeof last / sizeof *last; i++)
        CHECK(state_is(last[i], "hosts"));
    CHECK(all[0] == size && all[size - 1] == size);
    int *has_one_clock;
    MPI_Comm_get_attr(WORLD, MPI_WTIME_IS_GLOBAL, &has_one_clock, &(int){0});
    CHECK(!*has_one_clock);
    MPI_Comm host = own_host();
    CHECK_EQUAL(value_of(peers) > 0, rank_in(host) == 0);
    MPI_Barrier(WORLD);
    free(all);
    MPI_Finalize();
}
