// What the tests of dynamic processes share.
#pragma once

#include "expect.h"

static inline int remote_size_of(MPI_Comm comm)
{
    int size;
    MPI_Comm_remote_size(comm, &size);
    return size;
}

static inline MPI_Comm parent_comm(void)
{
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    return parent;
}

// Spawns copies of a program, with their role as the only argument.
static inline MPI_Comm spawn_as(const char *program, const char *part, int ranks, MPI_Comm comm)
{
    MPI_Comm children;
    CHECK_EQUAL(MPI_Comm_spawn(program, (char *[]){(char *)part, NULL}, ranks, MPI_INFO_NULL, 0,
                               comm, &children, MPI_ERRCODES_IGNORE),
                MPI_SUCCESS);
    return children;
}

// Every pair across an intercommunicator swaps a small and a large message, and then all reduce.
static inline void exercise(MPI_Comm inter)
{
    enum { LARGE = 40000 };
    const int rank = rank_in(inter), remote = remote_size_of(inter);
    int *out = allocate(LARGE * sizeof *out), *in = allocate(LARGE * sizeof *in);
    for (int i = 0; i < LARGE; i++)
        out[i] = rank + i;
    for (int peer = 0; peer < remote; peer++)
        for (int count = 1; count <= LARGE; count += LARGE - 1) {
            MPI_Sendrecv(out, count, MPI_INT, peer, 0, in, count, MPI_INT, peer, 0, inter,
                         MPI_STATUS_IGNORE);
            for (int i = 0; i < count; i++)
                CHECK_EQUAL(in[i], peer + i);
        }
    MPI_Comm all;
    MPI_Intercomm_merge(inter, 0, &all);
    const int size = size_of(all);
    CHECK_EQUAL(size, size_of(inter) + remote);
    for (int i = 0; i < LARGE; i++)
        out[i] = rank_in(all) + i;
    for (int count = 1; count <= LARGE; count += LARGE - 1) {
        MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, all);
        CHECK_EQUAL(in[count - 1], size * (size - 1) / 2 + size * (count - 1));
    }
    MPI_Comm_free(&all);
    free(out);
    free(in);
}

static inline void exercise_and_disconnect(MPI_Comm inter)
{
    exercise(inter);
    MPI_Comm_disconnect(&inter);
    CHECK(inter == MPI_COMM_NULL);
}
