// Graph topologies, of which every process knows the whole.
#include "object/error.h"
#include "topo/topo_api.h"
#include "topo/topology.h"

static int check_graph(const struct comm *comm, int nnodes, const int *index, const int *edges)
{
    if (nnodes > comm->size)
        return error_set(MPI_ERR_ARG, "nnodes is %d; it must be at most the size of comm, %d",
                         nnodes, comm->size);
    for (int node = 1; node < nnodes; node++)
        if (index[node] < index[node - 1])
            return error_set(MPI_ERR_ARG,
                             "index[%d] is %d; it is a running total, and must be at least %d",
                             node, index[node], index[node - 1]);
    const int edge_count = nnodes ? index[nnodes - 1] : 0;
    if (edge_count && !edges)
        return error_set(MPI_ERR_ARG, "edges is NULL; it must hold %d edges", edge_count);
    for (int edge = 0; edge < edge_count; edge++)
        if (edges[edge] < 0 || edges[edge] >= nnodes)
            return error_set(MPI_ERR_RANK, "edges[%d] is %d; it must be a node from 0 to %d", edge,
                             edges[edge], nnodes - 1);
    return MPI_SUCCESS;
}

static struct neighbors neighbors_of(const struct topology *topology, int rank)
{
    const int start = rank ? topology->graph.ends[rank - 1] : 0;
    return (struct neighbors){.count = topology->graph.ends[rank] - start,
                              .ranks = topology->graph.edges + start};
}

int lu_graph_create(struct comm *comm_old, int nnodes, const int *index, const int *edges,
                    int reorder, struct comm **comm_graph)
{
    TRY(check_graph(comm_old, nnodes, index, edges));
    TRY(topology_take_ranks(comm_old, nnodes, comm_graph));
    if (!*comm_graph)
        return MPI_SUCCESS;
    const int edge_count = index[nnodes - 1];
    TRY(topology_attach(comm_graph, MPI_GRAPH, (int64_t)nnodes + edge_count));
    struct topology *topology = (*comm_graph)->topology;
    topology->graph.nodes = nnodes;
    topology->graph.edge_count = edge_count;
    topology->graph.ends = topology_array(topology, index, nnodes);
    topology->graph.edges = topology_array(topology, edges, edge_count);
    topology->in = topology->out = neighbors_of(topology, comm_old->rank);
    return MPI_SUCCESS;
}

int lu_graph_map(struct comm *comm, int nnodes, const int *index, const int *edges, int *newrank)
{
    TRY(check_graph(comm, nnodes, index, edges));
    *newrank = comm->rank < nnodes ? comm->rank : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

int lu_graph_get(struct comm *comm, int maxindex, int maxedges, int *index, int *edges)
{
    const struct topology *topology = comm->topology;
    topology_copy_out(index, maxindex, topology->graph.ends, topology->graph.nodes);
    topology_copy_out(edges, maxedges, topology->graph.edges, topology->graph.edge_count);
    return MPI_SUCCESS;
}

int lu_graph_neighbors_count(struct comm *comm, int rank, int *nneighbors)
{
    *nneighbors = neighbors_of(comm->topology, rank).count;
    return MPI_SUCCESS;
}

int lu_graph_neighbors(struct comm *comm, int rank, int maxneighbors, int *neighbors)
{
    const struct neighbors all = neighbors_of(comm->topology, rank);
    topology_copy_out(neighbors, maxneighbors, all.ranks, all.count);
    return MPI_SUCCESS;
}
