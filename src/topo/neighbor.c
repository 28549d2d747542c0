// The neighbourhood collectives: one block from each source, and one to each destination.
#include "coll/choice.h"
#include "topo/neighbor_api.h"
#include "topo/topology.h"

_Static_assert(NEIGHBOR_ALLGATHER_DIRECT == 1, "each of these has this one algorithm");

static int check_side(const struct blocks *side, const struct neighbors *neighbors,
                      const char *name)
{
    for (int i = 0; i < neighbors->count; i++)
        if (neighbors->ranks[i] != MPI_PROC_NULL)
            TRY(check_block(side, i, name));
    return MPI_SUCCESS;
}

static int exchange(struct blocks send, struct blocks receive, struct comm *comm,
                    struct request_form form, enum collective which)
{
    const struct topology *topology = comm->topology;
    TRY(check_side(&send, &topology->out, "sendbuf"));
    TRY(check_side(&receive, &topology->in, "recvbuf"));
    struct schedule schedule;
    schedule_begin(&schedule, comm);
    // In a grid, a block sent to the left neighbour is that neighbour's block from the right. On a
    // periodic axis of length 1 or 2 both neighbours are one process, and only their order tells
    // its two messages apart. So each axis's receives are posted in reverse.
    const int swap_pairs = topology->kind == MPI_CART;
    for (int turn = 0; turn < topology->in.count; turn++) {
        const int i = turn ^ swap_pairs;
        schedule_receive(&schedule, block_of(&receive, i), topology->in.ranks[i]);
    }
    for (int i = 0; i < topology->out.count; i++)
        schedule_send(&schedule, block_of(&send, i), topology->out.ranks[i]);
    return launch_collective(&schedule, form, which, NEIGHBOR_ALLGATHER_DIRECT,
                             blocks_bytes(&send, topology->out.count));
}

int lu_neighbor_allgather(const void *sendbuf, int64_t sendcount, struct datatype *sendtype,
                          void *recvbuf, int64_t recvcount, struct datatype *recvtype,
                          struct comm *comm, struct request_form form)
{
    const struct blocks send = {
        .buffer = sendbuf, .count = sendcount, .type = sendtype, .one_block = true};
    const struct blocks receive = {.buffer = recvbuf, .count = recvcount, .type = recvtype};
    return exchange(send, receive, comm, form, COLLECTIVE_neighbor_allgather);
}

int lu_neighbor_allgatherv(const void *sendbuf, int64_t sendcount, struct datatype *sendtype,
                           void *recvbuf, const int64_t *recvcounts, const int64_t *displs,
                           struct datatype *recvtype, struct comm *comm, struct request_form form)
{
    const struct blocks send = {
        .buffer = sendbuf, .count = sendcount, .type = sendtype, .one_block = true};
    const struct blocks receive = {
        .buffer = recvbuf, .counts = recvcounts, .displacements = displs, .type = recvtype};
    return exchange(send, receive, comm, form, COLLECTIVE_neighbor_allgatherv);
}

int lu_neighbor_alltoall(const void *sendbuf, int64_t sendcount, struct datatype *sendtype,
                         void *recvbuf, int64_t recvcount, struct datatype *recvtype,
                         struct comm *comm, struct request_form form)
{
    const struct blocks send = {.buffer = sendbuf, .count = sendcount, .type = sendtype};
    const struct blocks receive = {.buffer = recvbuf, .count = recvcount, .type = recvtype};
    return exchange(send, receive, comm, form, COLLECTIVE_neighbor_alltoall);
}

int lu_neighbor_alltoallv(const void *sendbuf, const int64_t *sendcounts, const int64_t *sdispls,
                          struct datatype *sendtype, void *recvbuf, const int64_t *recvcounts,
                          const int64_t *rdispls, struct datatype *recvtype, struct comm *comm,
                          struct request_form form)
{
    const struct blocks send = {
        .buffer = sendbuf, .counts = sendcounts, .displacements = sdispls, .type = sendtype};
    const struct blocks receive = {
        .buffer = recvbuf, .counts = recvcounts, .displacements = rdispls, .type = recvtype};
    return exchange(send, receive, comm, form, COLLECTIVE_neighbor_alltoallv);
}

int lu_neighbor_alltoallw(const void *sendbuf, const int64_t *sendcounts, const int64_t *sdispls,
                          struct datatype *const *sendtypes, void *recvbuf,
                          const int64_t *recvcounts, const int64_t *rdispls,
                          struct datatype *const *recvtypes, struct comm *comm,
                          struct request_form form)
{
    const struct blocks send = blocks_of_types(sendbuf, sendcounts, sdispls, sendtypes);
    const struct blocks receive = blocks_of_types(recvbuf, recvcounts, rdispls, recvtypes);
    return exchange(send, receive, comm, form, COLLECTIVE_neighbor_alltoallw);
}
