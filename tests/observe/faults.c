// Programs that each waste time in one way, for test_report.py. The argument names one.
#include "cases.h"

#include <pthread.h>
#include <time.h>
#include <unistd.h>

enum { STEPS = 5, STEP_MICROSECONDS = 100000, THREADS = 4 };

#define WORLD MPI_COMM_WORLD

static int rank, size;
static pthread_barrier_t all_have_begun;

static void healthy(void)
{
    for (int i = 0; i < STEPS; i++) {
        usleep(4 * STEP_MICROSECONDS); // so that a hiccup of the machine is no large share
        MPI_Sendrecv_replace(&(int){0}, 1, MPI_INT, (rank + 1) % size, 0, (rank + size - 1) % size,
                             0, WORLD, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
    }
}

static void imbalance(void)
{
    for (int i = 0; i < STEPS; i++) {
        usleep(rank == 1 ? 2 * STEP_MICROSECONDS : 0);
        CHECK(!MPI_Allreduce(MPI_IN_PLACE, &(int){0}, 1, MPI_INT, MPI_SUM, WORLD)); // reduction
    }
}

static void late_sender(void)
{
    for (int i = 0; i < STEPS; i++) {
        if (rank == 1) {
            usleep(2 * STEP_MICROSECONDS);
            MPI_Send(&i, 1, MPI_INT, 0, 0, WORLD);
        } else {
            CHECK(!MPI_Recv(&(int){0}, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE)); // receive
        }
    }
}

static void late_receiver(void)
{
    if (rank == 1) {
        sleep(1);
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Ssend(NULL, 0, MPI_INT, 1, 0, WORLD);
    }
}

// A datatype with gaps is slow to pack, which is done under the lock.
static void *talk_to_self(void *argument)
{
    enum { ITEMS = 2000 };
    const int tag = *(int *)argument;
    char data[2][2 * ITEMS] = {{0}};
    MPI_Datatype gaps;
    MPI_Type_vector(ITEMS, 1, 2, MPI_CHAR, &gaps);
    MPI_Type_commit(&gaps);
    pthread_barrier_wait(&all_have_begun); // and have their share of the trace's memory
    for (const double end = MPI_Wtime() + 0.4; MPI_Wtime() < end;)
        MPI_Sendrecv(data[0], 1, gaps, 0, tag, data[1], 1, gaps, 0, tag, MPI_COMM_SELF,
                     MPI_STATUS_IGNORE);
    MPI_Type_free(&gaps);
    return NULL;
}

static void contended_lock(void)
{
    pthread_t threads[THREADS];
    int tags[THREADS];
    pthread_barrier_init(&all_have_begun, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        tags[i] = i;
        pthread_create(&threads[i], NULL, talk_to_self, &tags[i]);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void contended_window_lock(void)
{
    MPI_Win win;
    MPI_Win_allocate(1, 1, MPI_INFO_NULL, WORLD, &(char *){NULL}, &win);
    for (int i = 0; i < STEPS; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        usleep(STEP_MICROSECONDS);
        MPI_Win_unlock(0, win);
        usleep(STEP_MICROSECONDS / 10);
    }
    MPI_Win_free(&win);
}

static void unexpected_queue(void)
{
    enum { MESSAGES = 20000 };
    for (int tag = 0; tag < MESSAGES; tag++)
        MPI_Send(&tag, 1, MPI_INT, rank, tag, WORLD);
    for (int tag = MESSAGES - 1; tag >= 0; tag--)
        MPI_Recv(&(int){0}, 1, MPI_INT, rank, tag, WORLD, MPI_STATUS_IGNORE);
}

static void tiny_messages(void)
{
    for (int i = 0; i < 50000; i++)
        MPI_Sendrecv(&i, 1, MPI_INT, rank, 0, &(int){0}, 1, MPI_INT, rank, 0, WORLD,
                     MPI_STATUS_IGNORE);
}

static void oversubscription(void)
{
    MPI_Barrier(WORLD);
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
        continue;
}

static void leak(void)
{
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_idup(WORLD, &comm, &request);
    for (int is_made = false; !is_made;)
        MPI_Request_get_status(request, &is_made, MPI_STATUS_IGNORE);
    for (int i = 0; i < 3; i++) {
        CHECK(!MPI_Isend(&i, 1, MPI_INT, rank, 0, comm, &request)); // leak
        MPI_Recv(&(int){0}, 1, MPI_INT, rank, 0, comm, MPI_STATUS_IGNORE);
    }
    MPI_Comm_set_name(comm, "</script><b>\033[31m\"\xff\xc3\xa9");
}

static const struct named_case cases[] = {CASE(healthy),
                                          CASE(imbalance),
                                          CASE(late_sender),
                                          CASE(late_receiver),
                                          CASE(contended_lock),
                                          CASE(contended_window_lock),
                                          CASE(unexpected_queue),
                                          CASE(tiny_messages),
                                          CASE(oversubscription),
                                          CASE(leak),
                                          {0}};

int main(int argc, char **argv)
{
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &(int){0});
    rank = rank_in(WORLD);
    size = size_of(WORLD);
    case_named(cases, argv[1])->run();
    MPI_Finalize();
}
