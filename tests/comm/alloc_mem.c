// MPI_Alloc_mem gives aligned memory of any size that overlaps no other, and of which a forked
// child gets its own copy.
// RUN: ranks=1,2
// RUN: ranks=2 LUCID_SHARED_ALLOC_MEM=off
#include "check.h"

#include <sys/wait.h>
#include <unistd.h>

enum { LIVE = 24, ROUNDS = 400 };

static struct piece {
    unsigned char *start;
    int bytes;
} pieces[LIVE];

static void *take(MPI_Aint bytes, int alignment)
{
    char text[16];
    void *memory;
    MPI_Info info;
    snprintf(text, sizeof text, "%d", alignment);
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", text);
    MPI_Alloc_mem(bytes, info, &memory);
    MPI_Info_free(&info);
    CHECK((uintptr_t)memory % alignment == 0);
    return memory;
}

static void give_back(int index)
{
    for (int i = 0; i < pieces[index].bytes; i += 61)
        CHECK_EQUAL(pieces[index].start[i], index + rank_in(MPI_COMM_WORLD));
    MPI_Free_mem(pieces[index].start);
}

// The bytes lie across a boundary between the pieces in which the sender's memory is mapped.
static void send_from_large_block(void)
{
    enum { BYTES = 70 << 20, STEP = 4093 };
    const int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    unsigned char *out = take(BYTES, 8), *in = take(BYTES, 8);
    for (int i = 0; i < BYTES; i += STEP)
        out[i] = (unsigned char)(i + rank);
    MPI_Sendrecv(out, BYTES, MPI_BYTE, (rank + 1) % size, 0, in, BYTES, MPI_BYTE, (rank + 1) % size,
                 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < BYTES; i += STEP)
        CHECK_EQUAL(in[i], (unsigned char)(i + (rank + 1) % size));
    MPI_Free_mem(out);
    MPI_Free_mem(in);
}

static void fill_pieces(int base)
{
    for (int i = 0; i < LIVE; i++)
        memset(pieces[i].start, base + i, pieces[i].bytes);
}

static void child_has_its_own_copy(void)
{
    const int rank = rank_in(MPI_COMM_WORLD);
    int to_child[2], status;
    char go = 0;
    CHECK(pipe(to_child) == 0);
    const pid_t child = fork();
    if (!child) {
        CHECK(read(to_child[0], &go, 1) == 1);
        for (int i = 0; i < LIVE; i++)
            for (int at = 0; at < pieces[i].bytes; at += 61)
                CHECK_EQUAL(pieces[i].start[at], i + rank);
        fill_pieces(200);
        for (int i = 0; i < LIVE; i++)
            MPI_Free_mem(pieces[i].start);
        _exit(0);
    }
    fill_pieces(100);
    CHECK(write(to_child[1], &go, 1) == 1);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    for (int i = 0; i < LIVE; i++)
        CHECK(!pieces[i].bytes || pieces[i].start[pieces[i].bytes / 2] == 100 + i);
    fill_pieces(rank);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    uint64_t dice = test_seed() + rank_in(MPI_COMM_WORLD);
    for (int round = 0; round < ROUNDS; round++) {
        const int index = round < LIVE ? round : random_below(&dice, LIVE);
        if (round >= LIVE)
            give_back(index);
        const int bytes = random_below(&dice, 1 << random_below(&dice, 24));
        pieces[index] = (struct piece){take(bytes, 1 << random_below(&dice, 15)), bytes};
        memset(pieces[index].start, index + rank_in(MPI_COMM_WORLD), bytes);
    }
    child_has_its_own_copy();
    send_from_large_block();
    for (int index = 0; index < LIVE; index++)
        give_back(index);
    MPI_Finalize();
}
