// Measures the resources that a rank holds in a job on many hosts: after MPI_Init, a barrier, an
// allreduce, and an exchange with six neighbours. Rank 0 prints the maximum of each figure.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIGURES = 6, HALO = 1000 };

static double kibibytes(const char *field)
{
    FILE *status = fopen("/proc/self/status", "re");
    double found = 0;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, field, strlen(field)) == 0)
            found = strtod(line + strlen(field), NULL);
    fclose(status);
    return found;
}

struct counter {
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
};

static struct counter watch(const char *name)
{
    struct counter counter;
    int index;
    MPI_T_pvar_session_create(&counter.session);
    if (MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_COUNTER, &index))
        exit(1);
    MPI_T_pvar_handle_alloc(counter.session, index, NULL, &counter.handle, &(int){0});
    MPI_T_pvar_start(counter.session, counter.handle);
    return counter;
}

static double value_of(struct counter counter)
{
    unsigned long long value = 0;
    MPI_T_pvar_read(counter.session, counter.handle, &value);
    return (double)value;
}

static void exchange_halos(int rank, int size)
{
    static double out[HALO], in[HALO];
    for (int stride = 1; stride <= 64; stride *= 8) {
        const int after = (rank + stride) % size, before = (rank + size - stride % size) % size;
        MPI_Sendrecv(out, HALO, MPI_DOUBLE, after, 0, in, HALO, MPI_DOUBLE, before, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Sendrecv(out, HALO, MPI_DOUBLE, before, 0, in, HALO, MPI_DOUBLE, after, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

int main(void)
{
    int rank, size;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0});
    const struct counter peers = watch("lucid_network_peers"),
                         look_ups = watch("lucid_network_look_ups");
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    double own[FIGURES] = {kibibytes("RssAnon:")}, most[FIGURES];
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Allreduce(own, most, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    own[1] = value_of(peers);
    MPI_Barrier(MPI_COMM_WORLD);
    exchange_halos(rank, size);
    own[2] = value_of(peers);
    own[3] = value_of(look_ups);
    own[4] = kibibytes("RssAnon:");
    own[5] = kibibytes("RssShmem:");
    MPI_Reduce(own, most, FIGURES, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    for (int i = 0; rank == 0 && i < FIGURES; i++)
        printf("%.0f%c", most[i], i + 1 < FIGURES ? ' ' : '\n');
    MPI_Finalize();
}
