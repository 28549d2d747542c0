// Random grids and graphs, and every neighbourhood collective on them in every form.
// RUN: ranks=1,2,6
#include "expect.h"

enum { MOST = 32, UNTOUCHED = -1 };

static uint64_t seed;

// For each block that arrives: who sends it, and which of its blocks that is.
struct arrivals {
    int count;
    int source[MOST], block[MOST];
};

enum { ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, ALLTOALLW, COLLECTIVES };

// Runs the blocking, nonblocking or persistent form; the last twice.
#define RUN(form, name, nonblocking, ...)                            \
    do {                                                             \
        MPI_Request request = MPI_REQUEST_NULL;                      \
        if ((form) == 0)                                             \
            MPI_##name(__VA_ARGS__);                                 \
        else if ((form) == 1)                                        \
            MPI_##nonblocking(__VA_ARGS__, &request);                \
        else                                                         \
            MPI_##name##_init(__VA_ARGS__, MPI_INFO_NULL, &request); \
        finish(request, (form) == 2);                                \
    } while (0)

static void finish(MPI_Request request, bool persistent)
{
    for (int round = 0; persistent && round < 2; round++) {
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    if (persistent)
        MPI_Request_free(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

// The forms with displacements fill the buffer from its end.
static void run(MPI_Comm comm, int collective, int form, const int *out, int *in)
{
    int ones[MOST], up[MOST], down[MOST];
    MPI_Aint bytes_up[MOST], bytes_down[MOST];
    MPI_Datatype types[MOST];
    for (int i = 0; i < MOST; i++) {
        ones[i] = 1;
        types[i] = MPI_INT;
        bytes_up[i] = (up[i] = i) * (MPI_Aint)sizeof(int);
        bytes_down[i] = (down[i] = MOST - 1 - i) * (MPI_Aint)sizeof(int);
    }
    if (collective == ALLGATHER)
        RUN(form, Neighbor_allgather, Ineighbor_allgather, out, 1, MPI_INT, in, 1, MPI_INT, comm);
    else if (collective == ALLGATHERV)
        RUN(form, Neighbor_allgatherv, Ineighbor_allgatherv, out, 1, MPI_INT, in, ones, down,
            MPI_INT, comm);
    else if (collective == ALLTOALL)
        RUN(form, Neighbor_alltoall, Ineighbor_alltoall, out, 1, MPI_INT, in, 1, MPI_INT, comm);
    else if (collective == ALLTOALLV)
        RUN(form, Neighbor_alltoallv, Ineighbor_alltoallv, out, ones, up, MPI_INT, in, ones, down,
            MPI_INT, comm);
    else
        RUN(form, Neighbor_alltoallw, Ineighbor_alltoallw, out, ones, bytes_up, types, in, ones,
            bytes_down, types, comm);
}

static void check_collectives(MPI_Comm comm, const struct arrivals *arrivals)
{
    for (int each = 0; each < 3 * COLLECTIVES; each++) {
        const int collective = each / 3;
        int out[MOST], in[MOST];
        for (int i = 0; i < MOST; i++) {
            out[i] = 100 * rank_in(comm) + i;
            in[i] = UNTOUCHED;
        }
        run(comm, collective, each % 3, out, in);
        for (int i = 0; i < MOST; i++) {
            const int got =
                in[collective == ALLGATHER || collective == ALLTOALL ? i : MOST - 1 - i];
            if (i >= arrivals->count || arrivals->source[i] == MPI_PROC_NULL)
                CHECK_EQUAL(got, UNTOUCHED);
            else
                CHECK_EQUAL(got, 100 * arrivals->source[i] +
                                     (collective >= ALLTOALL) * arrivals->block[i]);
        }
    }
}

static int neighbor_in_grid(const int *dims, const int *periods, const int *coords, int axis,
                            int step)
{
    int at[3] = {coords[0], coords[1], coords[2]};
    at[axis] += step;
    if (!periods[axis] && (at[axis] < 0 || at[axis] == dims[axis]))
        return MPI_PROC_NULL;
    at[axis] = (at[axis] + dims[axis]) % dims[axis];
    return (at[0] * dims[1] + at[1]) * dims[2] + at[2];
}

static void check_grid(MPI_Comm grid, const int *dims, const int *periods)
{
    const int rank = rank_in(grid);
    const int coords[3] = {rank / dims[2] / dims[1], rank / dims[2] % dims[1], rank % dims[2]};
    int got[3][3], number;
    MPI_Cart_get(grid, 3, got[0], got[1], got[2]);
    CHECK(!memcmp(got[0], dims, sizeof coords) && !memcmp(got[1], periods, sizeof coords));
    CHECK(!memcmp(got[2], coords, sizeof coords));
    MPI_Cart_rank(grid, (int[]){coords[0] - periods[0] * 2 * dims[0], coords[1], coords[2]},
                  &number);
    CHECK_EQUAL(number, rank);
    struct arrivals arrivals = {.count = 6};
    for (int i = 0; i < 6; i++) {
        arrivals.source[i] = neighbor_in_grid(dims, periods, coords, i / 2, i % 2 ? 1 : -1);
        arrivals.block[i] = i ^ 1;
        MPI_Cart_shift(grid, i / 2, 1, &got[0][0], &got[0][1]);
        CHECK_EQUAL(got[0][i % 2], arrivals.source[i]);
    }
    check_collectives(grid, &arrivals);
    MPI_Comm plane;
    MPI_Cart_sub(grid, (int[]){true, false, true}, &plane);
    MPI_Cartdim_get(plane, &number);
    MPI_Cart_coords(plane, rank_in(plane), 2, got[0]);
    CHECK(number == 2 && size_of(plane) == dims[0] * dims[2]);
    CHECK(got[0][0] == coords[0] && got[0][1] == coords[2]);
    MPI_Comm_free(&plane);
}

static void random_grid(void)
{
    int dims[3], periods[3], room = size_of(MPI_COMM_WORLD);
    for (int axis = 0; axis < 3; axis++) {
        dims[axis] = 1 + random_below(&seed, room < 3 ? room : 3);
        periods[axis] = random_below(&seed, 2);
        room /= dims[axis];
    }
    MPI_Comm grid, copy;
    MPI_Cart_create(MPI_COMM_WORLD, 3, dims, periods, true, &grid);
    CHECK_EQUAL(grid != MPI_COMM_NULL, rank_in(MPI_COMM_WORLD) < dims[0] * dims[1] * dims[2]);
    if (grid == MPI_COMM_NULL)
        return;
    MPI_Comm_dup(grid, &copy);
    MPI_Comm_free(&grid);
    check_grid(copy, dims, periods);
    MPI_Comm_free(&copy);
}

// How many edges lead from one rank to another: loops and parallel edges are among them.
static int edges[6][6];

// With every list in order of rank. Returns how many edges leave.
static int list_targets(int from, int *targets)
{
    int count = 0;
    for (int to = 0; to < size_of(MPI_COMM_WORLD); to++)
        for (int i = 0; i < edges[from][to]; i++)
            targets[count++] = to;
    return count;
}

static struct arrivals random_graph(bool symmetric)
{
    const int size = size_of(MPI_COMM_WORLD);
    struct arrivals arrivals = {0};
    for (int from = 0; from < size; from++)
        for (int to = 0; to < size; to++)
            edges[from][to] = symmetric && to < from ? edges[to][from] : random_below(&seed, 5) / 2;
    for (int from = 0; from < size; from++) {
        int targets[MOST];
        for (int i = 0, count = list_targets(from, targets); i < count; i++) {
            if (targets[i] == rank_in(MPI_COMM_WORLD)) {
                arrivals.source[arrivals.count] = from;
                arrivals.block[arrivals.count++] = i;
            }
        }
    }
    return arrivals;
}

static void whole_graph(void)
{
    const struct arrivals arrivals = random_graph(true);
    const int size = size_of(MPI_COMM_WORLD);
    int ends[6], all[6 * MOST], got[6 * MOST], total = 0, nodes, count;
    for (int node = 0; node < size; node++)
        ends[node] = total += list_targets(node, all + total);
    MPI_Comm graph;
    MPI_Graph_create(MPI_COMM_WORLD, size, ends, all, false, &graph);
    MPI_Graphdims_get(graph, &nodes, &count);
    CHECK(nodes == size && count == total);
    MPI_Graph_get(graph, size, total, ends, got);
    CHECK(!memcmp(got, all, total * sizeof(int)));
    MPI_Graph_neighbors_count(graph, rank_in(graph), &count);
    MPI_Graph_neighbors(graph, rank_in(graph), MOST, got);
    CHECK(count == arrivals.count && !memcmp(got, arrivals.source, count * sizeof(int)));
    check_collectives(graph, &arrivals);
    MPI_Comm_free(&graph);
}

// An edge's weight is its target; each rank describes the edges of the next.
static void distributed_graph(void)
{
    const struct arrivals arrivals = random_graph(false);
    const int rank = rank_in(MPI_COMM_WORLD), next = (rank + 1) % size_of(MPI_COMM_WORLD);
    int targets[MOST], sources[MOST], weights[2][MOST], in, out, weighted;
    const int degree = list_targets(next, targets);
    MPI_Comm graph;
    MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &next, &degree, targets, targets, MPI_INFO_NULL, false,
                          &graph);
    MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted);
    CHECK(in == arrivals.count && out == list_targets(rank, targets) && weighted);
    MPI_Dist_graph_neighbors(graph, in, sources, weights[0], out, targets, weights[1]);
    CHECK(!memcmp(weights[1], targets, out * sizeof(int)) && (!in || weights[0][0] == rank));
    check_collectives(graph, &arrivals);
    MPI_Comm_free(&graph);

    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, in, sources, MPI_UNWEIGHTED, out, targets,
                                   MPI_UNWEIGHTED, MPI_INFO_NULL, false, &graph);
    MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted);
    CHECK(!weighted);
    check_collectives(graph, &arrivals);
    MPI_Comm_free(&graph);
}

static void mistakes(void)
{
    MPI_Comm comm;
    int number;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_FAILS(MPI_Cartdim_get(MPI_COMM_SELF, &number), MPI_ERR_TOPOLOGY, "Cartesian");
    CHECK_FAILS(MPI_Cart_create(MPI_COMM_SELF, 1, (int[]){2}, (int[]){0}, false, &comm),
                MPI_ERR_ARG, "at most 1");
    CHECK_FAILS(MPI_Graph_create(MPI_COMM_SELF, 1, (int[]){1}, (int[]){1}, false, &comm),
                MPI_ERR_RANK, "edges[0] is 1");
    MPI_Cart_create(MPI_COMM_SELF, 2, (int[]){1, 1}, (int[]){false, true}, false, &comm);
    CHECK_FAILS(MPI_Cart_rank(comm, ((int[]){1, 0}), &number), MPI_ERR_ARG, "not periodic");
    CHECK_FAILS(MPI_Neighbor_allgather(&number, 1, MPI_INT, NULL, 1, MPI_INT, comm), MPI_ERR_BUFFER,
                "recvbuf is NULL");
    MPI_Comm_free(&comm);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    seed = test_seed();
    for (int round = 0; round < 25; round++) {
        random_grid();
        whole_graph();
        distributed_graph();
    }
    mistakes();
    MPI_Finalize();
}
