// Cartesian topologies. Ranks count through the grid in row-major order.
#include "comm/create.h"
#include "object/error.h"
#include "topo/topo_api.h"
#include "topo/topology.h"

// The coordinate after wrapping around, or -1 if it is off the edge.
static int place_on_axis(const struct topology *grid, int axis, int64_t coordinate)
{
    const int length = grid->cart.dims[axis];
    if (grid->cart.periods[axis])
        return (int)((coordinate % length + length) % length);
    return coordinate >= 0 && coordinate < length ? (int)coordinate : -1;
}

// `stride` is how many ranks one step along the axis skips.
static int shifted(const struct comm *comm, int axis, int stride, int64_t steps)
{
    const int own = comm->topology->cart.coords[axis];
    const int place = place_on_axis(comm->topology, axis, own + steps);
    return place < 0 ? MPI_PROC_NULL : comm->rank + (place - own) * stride;
}

// Fills as many coordinates as there is room for.
static void find_coords(const struct topology *grid, int rank, int room, int *coords)
{
    for (int axis = grid->cart.ndims - 1; axis >= 0; axis--) {
        if (axis < room)
            coords[axis] = rank % grid->cart.dims[axis];
        rank /= grid->cart.dims[axis];
    }
}

// Gives the communicator a grid of the axes that `kept` marks, or of all axes if it is NULL.
static int attach_grid(struct comm **comm, int ndims, const int *dims, const int *periods,
                       const int *kept)
{
    TRY(topology_attach(comm, MPI_CART, 5 * (int64_t)ndims));
    struct topology *grid = (*comm)->topology;
    grid->cart.dims = topology_array(grid, NULL, ndims);
    grid->cart.periods = topology_array(grid, NULL, ndims);
    grid->cart.coords = topology_array(grid, NULL, ndims);
    for (int axis = 0; axis < ndims; axis++) {
        if (!kept || kept[axis]) {
            grid->cart.dims[grid->cart.ndims] = dims[axis];
            grid->cart.periods[grid->cart.ndims++] = periods[axis] != 0;
        }
    }
    find_coords(grid, (*comm)->rank, ndims, grid->cart.coords);
    grid->in.count = 2 * grid->cart.ndims;
    int *next = grid->in.ranks = topology_array(grid, NULL, grid->in.count);
    for (int axis = 0, stride = (*comm)->size; axis < grid->cart.ndims; axis++) {
        stride /= grid->cart.dims[axis];
        *next++ = shifted(*comm, axis, stride, -1);
        *next++ = shifted(*comm, axis, stride, 1);
    }
    grid->out = grid->in;
    return MPI_SUCCESS;
}

static int grid_size(const struct comm *comm, int ndims, const int *dims, int *ranks)
{
    *ranks = 1;
    for (int axis = 0; axis < ndims; axis++)
        if (__builtin_mul_overflow(*ranks, dims[axis], ranks) || *ranks > comm->size)
            return error_set(MPI_ERR_ARG,
                             "dims[%d] is %d, which makes the grid larger than comm; the product "
                             "of dims must be at most %d",
                             axis, dims[axis], comm->size);
    return MPI_SUCCESS;
}

int lu_cart_create(struct comm *comm_old, int ndims, const int *dims, const int *periods,
                   int reorder, struct comm **comm_cart)
{
    int ranks;
    TRY(grid_size(comm_old, ndims, dims, &ranks));
    TRY(topology_take_ranks(comm_old, ranks, comm_cart));
    return *comm_cart ? attach_grid(comm_cart, ndims, dims, periods, NULL) : MPI_SUCCESS;
}

int lu_cart_map(struct comm *comm, int ndims, const int *dims, const int *periods, int *newrank)
{
    int ranks;
    TRY(grid_size(comm, ndims, dims, &ranks));
    *newrank = comm->rank < ranks ? comm->rank : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

int lu_cart_sub(struct comm *comm, const int *remain_dims, struct comm **newcomm)
{
    const struct topology *grid = comm->topology;
    int color = 0;
    for (int axis = 0; axis < grid->cart.ndims; axis++)
        if (!remain_dims[axis])
            color = color * grid->cart.dims[axis] + grid->cart.coords[axis];
    TRY(comm_split(comm, color, 0, newcomm));
    return attach_grid(newcomm, grid->cart.ndims, grid->cart.dims, grid->cart.periods, remain_dims);
}

int lu_cart_get(struct comm *comm, int maxdims, int *dims, int *periods, int *coords)
{
    const struct topology *grid = comm->topology;
    topology_copy_out(dims, maxdims, grid->cart.dims, grid->cart.ndims);
    topology_copy_out(periods, maxdims, grid->cart.periods, grid->cart.ndims);
    topology_copy_out(coords, maxdims, grid->cart.coords, grid->cart.ndims);
    return MPI_SUCCESS;
}

int lu_cart_coords(struct comm *comm, int rank, int maxdims, int *coords)
{
    find_coords(comm->topology, rank, maxdims, coords);
    return MPI_SUCCESS;
}

int lu_cart_rank(struct comm *comm, const int *coords, int *rank)
{
    const struct topology *grid = comm->topology;
    *rank = 0;
    for (int axis = 0; axis < grid->cart.ndims; axis++) {
        const int place = place_on_axis(grid, axis, coords[axis]);
        if (place < 0)
            return error_set(MPI_ERR_ARG,
                             "coords[%d] is %d; it must be from 0 to %d, since that dimension is "
                             "not periodic",
                             axis, coords[axis], grid->cart.dims[axis] - 1);
        *rank = *rank * grid->cart.dims[axis] + place;
    }
    return MPI_SUCCESS;
}

int lu_cart_shift(struct comm *comm, int direction, int disp, int *rank_source, int *rank_dest)
{
    const struct topology *grid = comm->topology;
    if (direction < 0 || direction >= grid->cart.ndims)
        return error_set(MPI_ERR_ARG, "direction is %d; it must select one of the %d dimensions",
                         direction, grid->cart.ndims);
    int stride = 1;
    for (int axis = direction + 1; axis < grid->cart.ndims; axis++)
        stride *= grid->cart.dims[axis];
    *rank_source = shifted(comm, direction, stride, -(int64_t)disp);
    *rank_dest = shifted(comm, direction, stride, disp);
    return MPI_SUCCESS;
}
