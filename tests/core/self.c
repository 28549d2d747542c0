// Messages to oneself keep their order, though some go straight to their receive.
// RUN: ranks=1,2 threads
#include "check.h"

#include <pthread.h>

enum { ROUNDS = 2000, MOST_UNDER_WAY = 4 };

// Each number of receives meets each number of sends that have come before them.
static void check_order(MPI_Comm comm)
{
    const int rank = rank_in(comm);
    for (int round = 0; round < MOST_UNDER_WAY * 3; round++) {
        const int early = round % MOST_UNDER_WAY;
        int numbers[MOST_UNDER_WAY];
        MPI_Request requests[MOST_UNDER_WAY];
        MPI_Status statuses[MOST_UNDER_WAY];
        for (int i = 0; i < early; i++)
            MPI_Send(&i, 1, MPI_INT, rank, i, comm);
        for (int i = 0; i < MOST_UNDER_WAY; i++)
            MPI_Irecv(&numbers[i], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &requests[i]);
        for (int i = early; i < MOST_UNDER_WAY; i++)
            MPI_Send(&i, 1, MPI_INT, rank, i, comm);
        MPI_Waitall(MOST_UNDER_WAY, requests, statuses);
        for (int i = 0; i < MOST_UNDER_WAY; i++)
            CHECK(numbers[i] == i && statuses[i].MPI_TAG == i && statuses[i].MPI_SOURCE == rank);
    }
}

static void check_truncation(void)
{
    int room[2] = {0, 0};
    MPI_Request request;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Irecv(room, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    MPI_Send((int[]){1, 2}, 2, MPI_INT, 0, 0, MPI_COMM_SELF);
    CHECK_EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    CHECK_EQUAL(room[1], 0);
}

static void *bounce(void *side)
{
    const int own = side != NULL;
    for (int i = 0, number; i < ROUNDS; i++) {
        MPI_Sendrecv(&i, 1, MPI_INT, 0, own, &number, 1, MPI_INT, 0, !own, MPI_COMM_SELF,
                     MPI_STATUS_IGNORE);
        CHECK_EQUAL(number, i);
    }
    return NULL;
}

int main(void)
{
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
    check_order(MPI_COMM_WORLD);
    check_truncation();
    pthread_t other;
    CHECK_EQUAL(pthread_create(&other, NULL, bounce, "other"), 0);
    bounce(NULL);
    pthread_join(other, NULL);
    MPI_Finalize();
}
