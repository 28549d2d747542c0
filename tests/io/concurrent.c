// Threads and ranks that use one file at the same time.
// RUN: ranks=2 threads
// RUN: ranks=2 threads LUCID_FILE_STRIDED_WRITES=sieve
// RUN: ranks=2 threads LUCID_LOCK_GRANULARITY=global
// RUN: ranks=3 threads LUCID_TRANSPORT=net
#include "files.h"

#include <pthread.h>

enum { THREADS = 3, ROUNDS = 40, LENGTH = 2000 };

static const char *path;
static int length;
static MPI_File common;
static MPI_Comm comms[THREADS];

static int number_of(int thread)
{
    return rank_in(MPI_COMM_WORLD) * THREADS + thread;
}

static void fill(int *data, int value)
{
    for (int i = 0; i < length; i++)
        data[i] = value;
}

static void check_all_are(const int *data, int value)
{
    for (int i = 0; i < length; i++)
        CHECK_EQUAL(data[i], value);
}

static void set_sparse_view(MPI_File file, int first, int stride)
{
    MPI_Datatype tile;
    MPI_Type_create_resized(MPI_INT, 0, stride * sizeof(int), &tile);
    MPI_Type_commit(&tile);
    MPI_File_set_view(file, first * sizeof(int), MPI_INT, tile, "native", MPI_INFO_NULL);
    MPI_Type_free(&tile);
}

// All write the same places, in many system calls; nobody may see a mixture.
static void *overwrite_atomically(void *argument)
{
    int data[LENGTH] = {0};
    for (int round = 0; round < percent_of(ROUNDS); round++) {
        fill(data, round * 100 + number_of(*(int *)argument));
        MPI_File_write_at(common, 0, data, length, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_read_at(common, 0, data, length, MPI_INT, MPI_STATUS_IGNORE);
        check_all_are(data, data[0]);
    }
    return NULL;
}

// Each thread has its own handle, and writes ints between those of the others. No write may be
// lost.
static void *write_between_others(void *argument)
{
    const int thread = *(int *)argument;
    int data[LENGTH] = {0};
    MPI_File file = open_path(comms[thread], path, MPI_MODE_RDWR);
    set_hint(file, "cb_buffer_size", "10000");
    set_sparse_view(file, number_of(thread), size_of(MPI_COMM_WORLD) * THREADS);
    for (int round = 0; round < percent_of(ROUNDS); round++) {
        fill(data, round);
        (round % 2 ? MPI_File_write_at : MPI_File_write_at_all)(file, 0, data, length, MPI_INT,
                                                                MPI_STATUS_IGNORE);
        fill(data, -1);
        MPI_File_read_at_all(file, 0, data, length, MPI_INT, MPI_STATUS_IGNORE);
        check_all_are(data, round);
    }
    MPI_File_close(&file);
    return NULL;
}

static void in_threads(void *(*work)(void *))
{
    pthread_t threads[THREADS];
    int numbers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        CHECK_EQUAL(pthread_create(&threads[i], NULL, work, &numbers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(void)
{
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
    path = fresh_path();
    length = percent_of(LENGTH);
    common = open_scratch(path);
    set_hint(common, "cb_buffer_size", "2000");
    set_sparse_view(common, 0, 2);
    MPI_File_set_atomicity(common, true);
    in_threads(overwrite_atomically);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    in_threads(write_between_others);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&comms[i]);
    MPI_File_close(&common);
    MPI_Finalize();
}
