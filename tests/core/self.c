// Messages to oneself keep their order, though some go straight to their receive.
// RUN: ranks=1,2 threads
// RUN: ranks=1,2 ONE_THREAD=1
#include "watch.h"

#include <pthread.h>

enum { ROUNDS = 2000, MOST_UNDER_WAY = 4, ORDER_ROUNDS = 3 * MOST_UNDER_WAY };

// Each number of receives meets each number of sends that have come before them.
static void check_order(MPI_Comm comm)
{
    const int rank = rank_in(comm);
    for (int round = 0; round < ORDER_ROUNDS; round++) {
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

// Each is counted once, whichever way it took.
static void check_counts(MPI_Comm comm)
{
    const struct variable sent = watch_variable("sent_messages", COUNTER, comm);
    const struct variable received = watch_variable("received_messages", COUNTER, comm);
    const struct variable bytes = watch_variable("received_bytes", AGGREGATE, comm);
    const int messages = ORDER_ROUNDS * MOST_UNDER_WAY;
    check_order(comm);
    CHECK_EQUAL(value_of(sent), messages);
    CHECK_EQUAL(value_of(received), messages);
    CHECK_EQUAL(value_of(bytes), messages * sizeof(int));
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

static void check_threads(void)
{
    pthread_t other;
    CHECK_EQUAL(pthread_create(&other, NULL, bounce, "other"), 0);
    bounce(NULL);
    pthread_join(other, NULL);
}

int main(void)
{
    const bool has_threads = !getenv("ONE_THREAD");
    MPI_Init_thread(NULL, NULL, has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &(int){0});
    check_order(MPI_COMM_WORLD);
    check_truncation();
    if (has_threads)
        check_threads();
    check_counts(MPI_COMM_WORLD);
    MPI_Finalize();
}
