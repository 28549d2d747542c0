// Finds the steady temperature of a square plate by Jacobi iteration, on any number of ranks.
// One edge is held at sin(pi x) and the others at 0, so the answer is known:
//
//     u(x, y) = sin(pi x) sinh(pi y) / sinh(pi)
//
// Build and run:  mpicc -O2 heat.c -o heat -lm && mpiexec -n 4 ./heat
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define PI 3.14159265358979323846
#define POINTS 64 // inside the plate, along each side
#define SPACING (1.0 / (POINTS + 1))
#define CONVERGED 1e-9 // no point changed by more in one step
#define MOST_STEPS 100000
// What the five-point stencil can be off by: h^2 (max |u_xxxx| + max |u_yyyy|) / 96.
#define ALLOWED_ERROR (SPACING * SPACING * 2 * PI * PI * PI * PI / 96)

enum { Y, X };

// One rank's points, inside a halo of one point that holds the plate's edge or a neighbour's.
struct tile {
    MPI_Comm grid;
    int first[2], size[2]; // first[] is the index in the plate of the halo's corner
    int before[2], after[2];
    MPI_Datatype column;
    double *now, *next;
};

static int at(const struct tile *tile, int row, int column)
{
    return row * (tile->size[X] + 2) + column;
}

static double exact(const struct tile *tile, int row, int column)
{
    double y = (tile->first[Y] + row) * SPACING, x = (tile->first[X] + column) * SPACING;
    return sin(PI * x) * sinh(PI * y) / sinh(PI);
}

// A cold tile, but for its share of the warm edge.
static double *make_field(const struct tile *tile)
{
    int top = tile->size[Y] + 1;
    double *field = calloc((size_t)at(tile, top + 1, 0), sizeof *field);
    if (!field) {
        perror("heat");
        exit(EXIT_FAILURE);
    }
    if (tile->after[Y] == MPI_PROC_NULL)
        for (int column = 1; column <= tile->size[X]; column++)
            field[at(tile, top, column)] = exact(tile, top, column);
    return field;
}

static struct tile make_tile(int ranks)
{
    struct tile tile;
    int shape[2] = {0, 0}, periodic[2] = {0, 0}, place[2];
    MPI_Dims_create(ranks, 2, shape);
    MPI_Cart_create(MPI_COMM_WORLD, 2, shape, periodic, 0, &tile.grid);
    MPI_Cart_get(tile.grid, 2, shape, periodic, place);
    for (int axis = Y; axis <= X; axis++) {
        tile.first[axis] = POINTS * place[axis] / shape[axis];
        tile.size[axis] = POINTS * (place[axis] + 1) / shape[axis] - tile.first[axis];
        MPI_Cart_shift(tile.grid, axis, 1, &tile.before[axis], &tile.after[axis]);
    }
    MPI_Type_vector(tile.size[Y], 1, tile.size[X] + 2, MPI_DOUBLE, &tile.column);
    MPI_Type_commit(&tile.column);
    tile.now = make_field(&tile);
    tile.next = make_field(&tile);
    return tile;
}

static void free_tile(struct tile *tile)
{
    free(tile->now);
    free(tile->next);
    MPI_Type_free(&tile->column);
    MPI_Comm_free(&tile->grid);
}

static void exchange_halo(const struct tile *tile)
{
    int rows = tile->size[Y], columns = tile->size[X];
    double *u = tile->now;
    MPI_Request requests[8], *request = requests;
    MPI_Irecv(&u[at(tile, 0, 1)], columns, MPI_DOUBLE, tile->before[Y], 0, tile->grid, request++);
    MPI_Irecv(&u[at(tile, rows + 1, 1)], columns, MPI_DOUBLE, tile->after[Y], 0, tile->grid,
              request++);
    MPI_Irecv(&u[at(tile, 1, 0)], 1, tile->column, tile->before[X], 0, tile->grid, request++);
    MPI_Irecv(&u[at(tile, 1, columns + 1)], 1, tile->column, tile->after[X], 0, tile->grid,
              request++);
    MPI_Isend(&u[at(tile, 1, 1)], columns, MPI_DOUBLE, tile->before[Y], 0, tile->grid, request++);
    MPI_Isend(&u[at(tile, rows, 1)], columns, MPI_DOUBLE, tile->after[Y], 0, tile->grid, request++);
    MPI_Isend(&u[at(tile, 1, 1)], 1, tile->column, tile->before[X], 0, tile->grid, request++);
    MPI_Isend(&u[at(tile, 1, columns)], 1, tile->column, tile->after[X], 0, tile->grid, request++);
    MPI_Waitall((int)(request - requests), requests, MPI_STATUSES_IGNORE);
}

static double largest_anywhere(const struct tile *tile, double value)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, tile->grid);
    return value;
}

// Sets each point to the mean of its neighbours. Returns the largest change in the plate.
static double step(struct tile *tile)
{
    exchange_halo(tile);
    double *u = tile->now, change = 0;
    int line = at(tile, 1, 0);
    for (int row = 1; row <= tile->size[Y]; row++) {
        for (int i = at(tile, row, 1); i <= at(tile, row, tile->size[X]); i++) {
            tile->next[i] = (u[i - line] + u[i + line] + u[i - 1] + u[i + 1]) / 4;
            change = fmax(change, fabs(tile->next[i] - u[i]));
        }
    }
    tile->now = tile->next;
    tile->next = u;
    return largest_anywhere(tile, change);
}

static double largest_error(const struct tile *tile)
{
    double largest = 0;
    for (int row = 1; row <= tile->size[Y]; row++) {
        for (int column = 1; column <= tile->size[X]; column++) {
            double error = fabs(tile->now[at(tile, row, column)] - exact(tile, row, column));
            largest = isnan(error) ? INFINITY : fmax(largest, error);
        }
    }
    return largest_anywhere(tile, largest);
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    struct tile tile = make_tile(ranks);

    double start = MPI_Wtime();
    int steps = 1;
    while (step(&tile) > CONVERGED && steps < MOST_STEPS)
        steps++;
    double seconds = MPI_Wtime() - start, error = largest_error(&tile);

    int correct = steps < MOST_STEPS && error <= ALLOWED_ERROR;
    if (rank == 0) {
        printf("%d x %d points on %d ranks: %d steps in %.3f s\n", POINTS, POINTS, ranks, steps,
               seconds);
        printf("Largest error %.2e, allowed %.2e: %s\n", error, ALLOWED_ERROR,
               correct ? "correct" : "WRONG");
    }
    free_tile(&tile);
    MPI_Finalize();
    return correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
