// The point-to-point patterns of a sweep.
#include "sweep.h"
#include <string.h>

enum { COLUMN_STRIDE = 4, FACE_STRIDE = 2, FACE_RUN = 32 };

static MPI_Request requests[2 * MOST_MESSAGES];
static MPI_Datatype halo_type;

// As the root alternates between two ranks, this is a ping-pong.
static void send_to_next(const struct point *p, int root)
{
    if (rank == root)
        MPI_Send(p->out, p->count, WORD, next_rank(), 0, WORLD);
    else
        MPI_Recv(p->in, p->count, WORD, root, 0, WORLD, MPI_STATUS_IGNORE);
}

// The root sends several messages at once.
static void stream(const struct point *p, int root)
{
    for (int i = 0; i < p->blocks_out; i++) {
        const size_t start = (size_t)i * (size_t)p->count;
        if (rank == root)
            MPI_Isend(p->out + start, p->count, WORD, next_rank(), 0, WORLD, &requests[i]);
        else
            MPI_Irecv(p->in + start, p->count, WORD, root, 0, WORLD, &requests[i]);
    }
    MPI_Waitall(p->blocks_out, requests, MPI_STATUSES_IGNORE);
}

static void sendrecv(const struct point *p, int root)
{
    MPI_Sendrecv(p->out, p->count, WORD, next_rank(), 0, p->in, p->count, WORD, previous_rank(), 0,
                 WORLD, MPI_STATUS_IGNORE);
}

// Each rank sends its blocks to the next in a ring, as `count` items of the type each.
static void exchange_blocks(const struct point *p, int blocks, int count, MPI_Datatype type)
{
    const size_t words = (size_t)p->count * (size_t)(p->blocks_out / blocks);
    for (int i = 0; i < blocks; i++)
        MPI_Irecv(p->in + (size_t)i * words, count, type, previous_rank(), i, WORLD, &requests[i]);
    for (int i = 0; i < blocks; i++)
        MPI_Isend(p->out + (size_t)i * words, count, type, next_rank(), i, WORLD,
                  &requests[blocks + i]);
    MPI_Waitall(2 * blocks, requests, MPI_STATUSES_IGNORE);
}

static void exchange(const struct point *p, int root)
{
    exchange_blocks(p, p->blocks_out, p->count, WORD);
}

static bool take_mpi_memory(struct point *p)
{
    if (strcmp(p->variant, "-alloc_mem") == 0) {
        MPI_Alloc_mem(bytes_of(p, p->blocks_out), MPI_INFO_NULL, &p->out);
        MPI_Alloc_mem(bytes_of(p, p->blocks_in), MPI_INFO_NULL, &p->in);
    }
    return true;
}

static void free_mpi_memory(struct point *p)
{
    if (strcmp(p->variant, "-alloc_mem") == 0) {
        MPI_Free_mem(p->out);
        MPI_Free_mem(p->in);
    }
}

static bool make_requests(struct point *p)
{
    MPI_Recv_init(p->in, p->count, WORD, previous_rank(), 0, WORLD, &requests[0]);
    MPI_Send_init(p->out, p->count, WORD, next_rank(), 0, WORLD, &requests[1]);
    return true;
}

static void start_requests(const struct point *p, int root)
{
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void free_requests(struct point *p)
{
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

// A halo is runs of words with gaps between. Each buffer is as many blocks as the stride in runs.
static int halo_run(const struct point *p)
{
    return p->blocks_out == COLUMN_STRIDE ? 1 : p->count < FACE_RUN ? p->count : FACE_RUN;
}

static bool make_halo(struct point *p)
{
    const int run = halo_run(p);
    MPI_Type_vector(p->count / run, run, run * p->blocks_out, WORD, &halo_type);
    MPI_Type_commit(&halo_type);
    return true;
}

static void exchange_halo(const struct point *p, int root)
{
    exchange_blocks(p, 1, 1, halo_type);
}

static uint64_t halo_from_previous(const struct point *p, size_t i)
{
    return i / (size_t)halo_run(p) % (size_t)p->blocks_out ? 0 : from_previous(p, i);
}

static void free_halo(struct point *p)
{
    MPI_Type_free(&halo_type);
}

const struct pattern message_patterns[] = {
    {"send", ROOT_TO_OTHERS, 1, 1, send_to_next, from_previous, take_mpi_memory, free_mpi_memory},
    {"stream", ROOT_TO_OTHERS, SEVERAL, SEVERAL, stream, from_previous},
    {"sendrecv", AMONG_ALL, 1, 1, sendrecv, from_previous},
    {"exchange", AMONG_ALL, 1, 1, exchange, from_previous, take_mpi_memory, free_mpi_memory},
    {"exchange2", AMONG_ALL, 2, 2, exchange, from_previous},
    {"exchanges", AMONG_ALL, SEVERAL, SEVERAL, exchange, from_previous},
    {"startall", AMONG_ALL, 1, 1, start_requests, from_previous, make_requests, free_requests},
    {"column", AMONG_ALL, COLUMN_STRIDE, COLUMN_STRIDE, exchange_halo, halo_from_previous,
     make_halo, free_halo},
    {"face", AMONG_ALL, FACE_STRIDE, FACE_STRIDE, exchange_halo, halo_from_previous, make_halo,
     free_halo},
    {0},
};
