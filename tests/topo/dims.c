// MPI_Dims_create against an exhaustive search.
// RUN: ranks=1
#include "expect.h"

#include <limits.h>

// The greatest smallest factor, among the ways to write `rest` as a product of factors up to
// `most`.
static int best_smallest(int rest, int slots, int most)
{
    if (slots == 1)
        return rest <= most ? rest : 0;
    int best = 0;
    for (int factor = 1; factor <= most && factor <= rest; factor++) {
        const int smallest = rest % factor ? 0 : best_smallest(rest / factor, slots - 1, factor);
        best = smallest > best ? smallest : best;
    }
    return best;
}

static int least_spread(int nodes, int ndims)
{
    int least = ndims == 1 ? 0 : INT_MAX;
    for (int largest = 1; largest <= nodes && ndims > 1; largest++) {
        const int smallest =
            nodes % largest ? 0 : best_smallest(nodes / largest, ndims - 1, largest);
        if (smallest && largest - smallest < least)
            least = largest - smallest;
    }
    return least;
}

// Returns the spread.
static int check_factors(int nodes, int ndims)
{
    int dims[40] = {0};
    MPI_Dims_create(nodes, ndims, dims);
    int64_t product = 1;
    for (int axis = 0; axis < ndims; axis++) {
        CHECK(axis == 0 || dims[axis] <= dims[axis - 1]);
        product *= dims[axis];
    }
    CHECK_EQUAL(product, nodes);
    return dims[0] - dims[ndims - 1];
}

int main(void)
{
    MPI_Init(NULL, NULL);
    for (int nodes = 1; nodes <= 1500; nodes++)
        for (int ndims = 1; ndims <= 6; ndims++)
            CHECK_EQUAL(check_factors(nodes, ndims), least_spread(nodes, ndims));
    for (int ndims = 1; ndims <= 40; ndims++) {
        check_factors(2095133040, ndims);
        check_factors(1 << 30, ndims);
        check_factors(INT_MAX, ndims);
    }
    int tied[3] = {0}; // 20 x 18 x 14 has the same spread
    MPI_Dims_create(5040, 3, tied);
    CHECK(tied[0] == 21 && tied[1] == 16 && tied[2] == 15);
    int dims[3] = {0, 5, 0};
    MPI_Dims_create(60, 3, dims);
    CHECK(dims[0] == 4 && dims[1] == 5 && dims[2] == 3);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_FAILS(MPI_Dims_create(50, 3, dims), MPI_ERR_DIMS, "dims[0] is 4");
    CHECK_FAILS(MPI_Dims_create(120, 3, dims), MPI_ERR_DIMS, "must be nnodes");
    MPI_Finalize();
}
