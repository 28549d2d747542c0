// A send or a receive of a collective fails, here by truncation. In each form the collective ends
// on all ranks, gives the first error to the communicator's own handler, and can be run again.
// The expected errors follow the trees of one host.
// RUN: ranks=4 one_host
// RUN: ranks=4 one_host LUCID_EAGER_LIMIT=1k
#include "expect.h"

#define WORLD MPI_COMM_WORLD

enum { MANY = 2000 };

static int rank;
static int sent[MANY], received[4 * MANY];

// Returns the outcome. A persistent request must give the same one in each round.
#define IN_FORM(form, blocking, nonblocking, ...)                                                \
    ((form) == 0   ? blocking(__VA_ARGS__)                                                       \
     : (form) == 1 ? (nonblocking(__VA_ARGS__, &request), MPI_Wait(&request, MPI_STATUS_IGNORE)) \
                   : (blocking##_init(__VA_ARGS__, MPI_INFO_NULL, &request), run_twice()))

static MPI_Request request;

static int run_twice(void)
{
    MPI_Start(&request);
    const int first = MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Start(&request);
    CHECK_EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), first);
    CHECK_EQUAL(MPI_Request_free(&request), MPI_SUCCESS);
    return first;
}

static void expect_at(int failing_rank, int code, const char *words)
{
    if (rank == failing_rank)
        CHECK_FAILS(code, MPI_ERR_TRUNCATE, words);
    else
        CHECK_EQUAL(code, MPI_SUCCESS);
}

// In the binomial tree rank 3 receives from rank 2, which must send although its receive failed.
static void failure_inside_a_tree(int form)
{
    const int count = rank < 2 ? MANY : MANY / 2;
    expect_at(2, IN_FORM(form, MPI_Bcast, MPI_Ibcast, received, count, MPI_INT, 0, WORLD),
              "rank 0 sent 8000 bytes");
}

static void several_failures(int form)
{
    expect_at(0,
              IN_FORM(form, MPI_Gather, MPI_Igather, sent, 1 + rank, MPI_INT, received, 1, MPI_INT,
                      0, WORLD),
              "rank 1 sent 8 bytes");
}

// Rank 3 receives from rank 2 within their own group, on a communicator that the library made.
static void failure_in_the_local_group(int form, MPI_Comm inter)
{
    const int root = rank >= 2 ? 0 : rank == 0 ? MPI_ROOT : MPI_PROC_NULL;
    expect_at(
        3, IN_FORM(form, MPI_Bcast, MPI_Ibcast, received, rank == 3 ? 1 : 2, MPI_INT, root, inter),
        "sent 8 bytes");
}

static int combinations;

static void count_combination(void *in, void *inout, int *count, MPI_Datatype *type)
{
    combinations++;
}

// An operation of the program may trust its operands, so it never gets bytes that nobody sent.
static void short_operand(int form, MPI_Op op)
{
    const int count = rank == 3 ? 2 : 1;
    combinations = 0;
    expect_at(3, IN_FORM(form, MPI_Scan, MPI_Iscan, sent, received, count, MPI_INT, op, WORLD),
              "operands of different sizes");
    CHECK_EQUAL(combinations > 0, rank == 1 || rank == 2);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    rank = rank_in(WORLD);
    MPI_Comm half, inter;
    MPI_Comm_split(WORLD, rank / 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, rank < 2 ? 2 : 0, 0, &inter);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
    MPI_Op op;
    MPI_Op_create(count_combination, false, &op);
    for (int form = 0; form < 3; form++) {
        failure_inside_a_tree(form);
        several_failures(form);
        failure_in_the_local_group(form, inter);
        short_operand(form, op);
        int sum = 1;
        CHECK_EQUAL(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
        CHECK_EQUAL(sum, 4);
    }
    MPI_Op_free(&op);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
    MPI_Finalize();
}
