// A portable MPI benchmark: `mpiexec -n N bench [--multiple] ROW:SIZE...` prints the seconds
// of each batch of each argument, and the placement before and after it. With no row it only starts
// and ends MPI.
#include "bench.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int rank, ranks;

// Where threads or ranks share cores, a batch has to span several time slices.
#define SHORT_BATCH 0.002
#define LONG_BATCH 0.015
#define BATCHES_IN_BUDGET 12

static const struct row {
    const char *name;
    row_function *run;
} rows[] = {
    {"pingpong", ping_pong},
    {"vector", ping_pong_vector},
    {"rate", message_rate},
    {"reverse", reverse_matching},
    {"idle", idle_share},
    {"barrier", barrier},
    {"allreduce", allreduce},
    {"bcast", broadcast},
    {"alltoall", alltoall},
    {"gather", gather},
    {"scatter", scatter},
    {"allgather", allgather},
    {"reduce", reduce},
    {"reduce_scatter", reduce_scatter},
    {"scan", scan},
    {"threads", thread_exchange},
    {"fetchadd", fetch_and_add},
    {"put", put},
    {"get", get},
    {"write", write_array},
};

static const struct row *find_row(const char *name, size_t length)
{
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        if (strlen(rows[i].name) == length && strncmp(rows[i].name, name, length) == 0)
            return &rows[i];
    return NULL;
}

static void run(const char *argument)
{
    size_t name_length = strcspn(argument, ":");
    const struct row *known_row = find_row(argument, name_length);
    EXPECT(known_row != NULL);
    size_t size = argument[name_length] ? strtoul(argument + name_length + 1, NULL, 10) : 0;

    double batch = ranks > 2 || known_row->run == thread_exchange ? LONG_BATCH : SHORT_BATCH;
    struct timer timer = timer_make(batch, batch * BATCHES_IN_BUDGET);
    known_row->run(&timer, size);
    for (int i = 0; rank == 0 && i < timer.samples; i++)
        printf("result %s %g %g %g\n", argument, timer.sample[i].seconds, timer.sample[i].line[0],
               timer.sample[i].line[1]);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    int next = 1;
    if (argc > 1 && strcmp(argv[1], "--multiple") == 0) {
        int provided;
        MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
        EXPECT(provided == MPI_THREAD_MULTIPLE);
        next++;
    } else {
        MPI_Init(&argc, &argv);
    }
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks == 2 && next < argc)
        placement_start();
    for (; next < argc; next++)
        run(argv[next]);
    MPI_Finalize();
    return 0;
}
