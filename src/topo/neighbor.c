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

int lu_neighbor_exchange(const struct blocks *given, const struct blocks *receive,
                         struct comm *comm, int which, struct request_form form)
{
    struct blocks send = *given;
    send.one_block =
        which == COLLECTIVE_neighbor_allgather || which == COLLECTIVE_neighbor_allgatherv;
    const struct topology *topology = comm->topology;
    TRY(check_side(&send, &topology->out, "sendbuf"));
    TRY(check_side(receive, &topology->in, "recvbuf"));
    struct schedule schedule;
    schedule_begin(&schedule, comm);
    // In a grid, a block sent to the left neighbour is that neighbour's block from the right. On a
    // periodic axis of length 1 or 2 both neighbours are one process, and only their order tells
    // its two messages apart. So each axis's receives are posted in reverse.
    const int swap_pairs = topology->kind == MPI_CART;
    for (int turn = 0; turn < topology->in.count; turn++) {
        const int i = turn ^ swap_pairs;
        schedule_receive(&schedule, block_of(receive, i), topology->in.ranks[i]);
    }
    for (int i = 0; i < topology->out.count; i++)
        schedule_send(&schedule, block_of(&send, i), topology->out.ranks[i]);
    return launch_collective(&schedule, form, which, NEIGHBOR_ALLGATHER_DIRECT,
                             blocks_bytes(&send, topology->out.count));
}
