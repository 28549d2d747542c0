// Distributed graph topologies, of which a process knows only its own edges.
#include "coll/coll.h"
#include "coll/coll_api.h"
#include "comm/create.h"
#include "comm/failure.h"
#include "comm/hints.h"
#include "core/p2p.h"
#include "core/request_api.h"
#include "object/scoped.h"
#include "object/status.h"
#include "topo/topo_api.h"
#include "topo/topology.h"

static int check_weights(const char *name, const int *weights, int64_t count)
{
    if (weights == MPI_UNWEIGHTED)
        return MPI_SUCCESS;
    if (count && (!weights || weights == MPI_WEIGHTS_EMPTY))
        return error_set(MPI_ERR_ARG, "%s is %s; it must hold %lld weights, or be MPI_UNWEIGHTED",
                         name, weights ? "MPI_WEIGHTS_EMPTY" : "NULL", (long long)count);
    for (int64_t i = 0; i < count; i++)
        if (weights[i] < 0)
            return error_set(MPI_ERR_ARG, "%s[%lld] is %d; it must be 0 or more", name,
                             (long long)i, weights[i]);
    return MPI_SUCCESS;
}

static void make_room(struct topology *topology, struct neighbors *side, int count, bool weighted)
{
    side->ranks = topology_array(topology, NULL, count);
    side->weights = weighted ? topology_array(topology, NULL, count) : NULL;
}

static void add_neighbor(struct neighbors *side, int rank, int weight)
{
    if (side->weights)
        side->weights[side->count] = weight;
    side->ranks[side->count++] = rank;
}

// Creates the communicator, with room for that many edges and none added yet.
static int make_graph(struct comm *comm, int indegree, int outdegree, bool weighted,
                      const struct info *info, struct comm **made)
{
    TRY(comm_duplicate(comm, made));
    TRY(topology_attach(made, MPI_DIST_GRAPH, ((int64_t)indegree + outdegree) * (1 + weighted)));
    struct topology *topology = (*made)->topology;
    make_room(topology, &topology->in, indegree, weighted);
    make_room(topology, &topology->out, outdegree, weighted);
    return comm_take_hints(*made, info);
}

int lu_dist_graph_create_adjacent(struct comm *comm_old, int indegree, const int *sources,
                                  const int *sourceweights, int outdegree, const int *destinations,
                                  const int *destweights, struct info *info, int reorder,
                                  struct comm **comm_dist_graph)
{
    TRY(check_weights("sourceweights", sourceweights, indegree));
    TRY(check_weights("destweights", destweights, outdegree));
    const bool weighted_in = sourceweights != MPI_UNWEIGHTED;
    const bool weighted_out = destweights != MPI_UNWEIGHTED;
    if (weighted_in != weighted_out && indegree && outdegree)
        return error_set(MPI_ERR_ARG,
                         "only one of sourceweights and destweights is MPI_UNWEIGHTED; "
                         "it must be both or neither");
    // The weights of a side with no edges are ignored, unless both sides have none.
    const bool weighted = indegree ? weighted_in : weighted_out;
    TRY(make_graph(comm_old, indegree, outdegree, weighted, info, comm_dist_graph));
    struct topology *topology = (*comm_dist_graph)->topology;
    for (int i = 0; i < indegree; i++)
        add_neighbor(&topology->in, sources[i], weighted ? sourceweights[i] : 0);
    for (int i = 0; i < outdegree; i++)
        add_neighbor(&topology->out, destinations[i], weighted ? destweights[i] : 0);
    return MPI_SUCCESS;
}

// One end of an edge, as it is sent to the rank that owns that end.
struct edge_end {
    int owner, neighbor, weight;
    int outgoing;
};

// Negative, so that no later call on the new communicator uses this tag.
enum { EDGE_TAG = -1 };

static int by_owner(const void *first, const void *second)
{
    const struct edge_end *a = first, *b = second;
    if (a->owner != b->owner)
        return a->owner - b->owner;
    return a->neighbor != b->neighbor ? a->neighbor - b->neighbor : a->weight - b->weight;
}

// Sends each of `ends`, which are sorted by owner, to its owner, and receives this rank's into
// `own`. A rank knows only how many ends to expect, so it receives from any source.
static int exchange_ends(struct comm *comm, const struct edge_end *ends, int64_t count,
                         struct edge_end *own, int64_t own_count)
{
    struct datatype *byte = predefined(MPI_BYTE);
    const int64_t each = sizeof *ends;
    scoped struct request **sends = allocate_array(comm->size, sizeof(struct request *));
    if (!sends)
        return error_no_memory();
    struct failure failure = {0};
    for (int64_t start = 0, end = 0; start < count && !failure.class; start = end) {
        const int owner = ends[start].owner;
        while (end < count && ends[end].owner == owner)
            end++;
        failure_note(&failure, p2p_isend(comm, TRAFFIC_SERVICE, ends + start, (end - start) * each,
                                         byte, owner, EDGE_TAG, &sends[owner]));
    }
    for (int64_t got = 0; got < own_count && !failure.class;) {
        MPI_Status status = {0};
        failure_note(&failure, p2p_recv(comm, TRAFFIC_SERVICE, own + got, (own_count - got) * each,
                                        byte, MPI_ANY_SOURCE, EDGE_TAG, &status));
        got += status_bytes(&status) / each;
    }
    // The caller frees `ends`, so every send must finish. After a failure they are cancelled, since
    // their receivers may have given up too.
    for (int rank = 0; rank < comm->size; rank++) {
        if (failure.class && sends[rank])
            lu_cancel(&sends[rank]);
        failure_note(&failure, request_wait(&sends[rank], NULL));
    }
    return failure_raise(&failure, -1);
}

// Finds this rank's numbers of incoming and outgoing edges, by a sum over all ranks.
static int count_degrees(struct comm *comm, const struct edge_end *ends, int64_t count,
                         int degrees[2])
{
    scoped int(*all)[2] = allocate_array(comm->size, sizeof *all);
    if (!all)
        return error_no_memory();
    for (int64_t i = 0; i < count; i++)
        all[ends[i].owner][ends[i].outgoing]++;
    return lu_reduce_scatter_block(all, degrees, 2, predefined(MPI_INT), predefined(MPI_SUM), comm,
                                   BLOCKING);
}

static int share_edges(struct comm *comm, struct edge_end *ends, int64_t count, bool weighted,
                       const struct info *info, struct comm **made)
{
    int degrees[2] = {0};
    TRY(count_degrees(comm, ends, count, degrees));
    TRY(make_graph(comm, degrees[false], degrees[true], weighted, info, made));
    const int64_t own_count = (int64_t)degrees[false] + degrees[true];
    scoped struct edge_end *own = allocate_array(own_count, sizeof *own);
    if (!own)
        return error_no_memory();
    qsort(ends, count, sizeof *ends, by_owner);
    TRY(exchange_ends(*made, ends, count, own, own_count));
    // Messages arrive in any order; sorting gives the same order of neighbours in every run.
    qsort(own, own_count, sizeof *own, by_owner);
    struct topology *topology = (*made)->topology;
    for (const struct edge_end *end = own; end < own + own_count; end++)
        add_neighbor(end->outgoing ? &topology->out : &topology->in, end->neighbor, end->weight);
    return MPI_SUCCESS;
}

int lu_dist_graph_create(struct comm *comm_old, int n, const int *sources, const int *degrees,
                         const int *destinations, const int *weights, struct info *info,
                         int reorder, struct comm **comm_dist_graph)
{
    const int64_t edges = sum_of_ints(n, degrees);
    TRY(check_weights("weights", weights, edges));
    const bool weighted = weights != MPI_UNWEIGHTED;
    scoped struct edge_end *ends = allocate_array(2 * edges, sizeof *ends);
    if (!ends)
        return error_no_memory();
    int64_t edge = 0;
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < degrees[i]; j++, edge++) {
            const int weight = weighted ? weights[edge] : 0;
            ends[2 * edge] = (struct edge_end){sources[i], destinations[edge], weight, true};
            ends[2 * edge + 1] = (struct edge_end){destinations[edge], sources[i], weight, false};
        }
    }
    return share_edges(comm_old, ends, 2 * edges, weighted, info, comm_dist_graph);
}

static void copy_out_neighbors(const struct neighbors *side, int room, int *ranks, int *weights)
{
    topology_copy_out(ranks, room, side->ranks, side->count);
    if (side->weights && weights && weights != MPI_UNWEIGHTED && weights != MPI_WEIGHTS_EMPTY)
        topology_copy_out(weights, room, side->weights, side->count);
}

int lu_dist_graph_neighbors(struct comm *comm, int maxindegree, int *sources, int *sourceweights,
                            int maxoutdegree, int *destinations, int *destweights)
{
    copy_out_neighbors(&comm->topology->in, maxindegree, sources, sourceweights);
    copy_out_neighbors(&comm->topology->out, maxoutdegree, destinations, destweights);
    return MPI_SUCCESS;
}
