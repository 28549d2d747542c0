// Traffic that test_report.py and test_trace.py know exactly. With an argument it ends badly.
#include "check.h"

#include <unistd.h>

enum { ROUNDS = 10, LARGE = 100000 };

#define WORLD MPI_COMM_WORLD

static int rank, size, next, previous;
static char out[LARGE], in[LARGE];

// To the next rank: ROUNDS messages of 8 bytes, and one of LARGE.
static void plain(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        MPI_Request request;
        MPI_Irecv(in, 100, MPI_INT, MPI_ANY_SOURCE, i, WORLD, &request);
        CHECK(!MPI_Send(out, 2, MPI_INT, next, i, WORLD)); // send
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Send(out, 5, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Sendrecv(out, LARGE, MPI_BYTE, next, 20, in, LARGE, MPI_BYTE, previous, 20, WORLD,
                 MPI_STATUS_IGNORE);
}

// To the previous rank: twice 24 bytes, and 1.
static void in_reversed_order(void)
{
    MPI_Comm reversed;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Comm_set_name(reversed, "</script><b>\033[31m\"\xff\xc3\xa9");
    MPI_Request request;
    MPI_Send_init(out, 3, MPI_DOUBLE, size - 1 - previous, 21, reversed, &request);
    for (int i = 0; i < 2; i++) {
        MPI_Start(&request);
        MPI_Recv(in, 3, MPI_DOUBLE, size - 1 - next, 21, reversed, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
    MPI_Message message;
    MPI_Isend(out, 1, MPI_CHAR, size - 1 - previous, 22, reversed, &request);
    MPI_Mprobe(MPI_ANY_SOURCE, 22, reversed, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 1, MPI_CHAR, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&reversed);
}

// None of this is point-to-point traffic of the program's.
static void other_chapters(void)
{
    MPI_Bcast(out, 25, MPI_INT, 0, WORLD);
    MPI_Win win;
    MPI_Group group;
    MPI_Comm_group(WORLD, &group);
    MPI_Win_create(in, LARGE, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_post(group, 0, win);
    MPI_Win_start(group, 0, win);
    MPI_Put(out, 7, MPI_INT, next, 0, 7, MPI_INT, win);
    MPI_Win_complete(win);
    MPI_Win_wait(win);
    MPI_Win_free(&win);
    MPI_Group_free(&group);
}

static void unrecorded(void)
{
    MPI_Pcontrol(0);
    MPI_Sendrecv_replace(in, 1, MPI_INT, next, 23, previous, 23, WORLD, MPI_STATUS_IGNORE);
    MPI_Pcontrol(1);
}

static void end_badly(const char *how)
{
    MPI_Barrier(WORLD);
    if (rank == 0 && strcmp(how, "abort") == 0)
        MPI_Abort(WORLD, 3);
    if (rank == 0)
        pause();
    MPI_Probe(0, 99, WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    rank = rank_in(WORLD);
    size = size_of(WORLD);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    plain();
    unrecorded();
    in_reversed_order();
    other_chapters();
    if (argc > 1)
        end_badly(argv[1]);
    MPI_Finalize();
}
