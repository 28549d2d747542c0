// Two ranks send many messages with one tag and cancel some. The rest arrive, in order.
// RUN: ranks=3
#include "check.h"

enum { SENDS = 400 };

static bool is_cancelled(int number)
{
    return number % 3 != 1;
}

// In two batches, so that messages also join a queue in which others have been cancelled.
static void send_and_cancel(void)
{
    int numbers[SENDS];
    MPI_Request requests[SENDS];
    for (int first = 0; first < SENDS; first += SENDS / 2) {
        for (int i = first; i < first + SENDS / 2; i++) {
            numbers[i] = i;
            MPI_Issend(&numbers[i], 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[i]);
        }
        for (int i = first + SENDS / 2 - 1, cancelled; i >= first; i--) {
            if (!is_cancelled(i))
                continue;
            MPI_Status status;
            MPI_Cancel(&requests[i]);
            MPI_Wait(&requests[i], &status);
            MPI_Test_cancelled(&status, &cancelled);
            CHECK(cancelled);
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Waitall(SENDS, requests, MPI_STATUSES_IGNORE);
}

static void receive_the_rest(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0, number; i < SENDS; i++)
        for (int source = 1; source <= 2 && !is_cancelled(i); source++) {
            MPI_Recv(&number, 1, MPI_INT, source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK_EQUAL(number, i);
        }
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
}

int main(void)
{
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        receive_the_rest();
    else
        send_and_cancel();
    return MPI_Finalize();
}
