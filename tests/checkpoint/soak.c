// Random traffic on several threads, with every word checked, until there is a file named "stop".
// A thread has the same seed on all ranks. After each round, rank 0 adds a byte to "progress.N".
#include "watch.h"

#include <pthread.h>
#include <unistd.h>

enum { THREADS = 3, MOST_WORDS = 1 << 16, STEPS_IN_ROUND = 20 };

static int rank, size;
static _Atomic long events_heard;

static struct worker {
    pthread_t thread;
    MPI_Comm comm;
    MPI_Win window;
    uint64_t dice, exposed[MOST_WORDS], out[2 * MOST_WORDS], in[2 * MOST_WORDS];
} workers[THREADS];

static int roll(struct worker *self, int bound)
{
    return random_below(&self->dice, bound);
}

// What that rank sends in this step.
static uint64_t word_of(const struct worker *self, int sender, int index)
{
    return (self->dice + index) * (sender + 1);
}

static void fill(struct worker *self, int count, int stride)
{
    for (int i = 0; i < count; i++)
        self->out[i * stride] = word_of(self, rank, i);
}

static void expect(const struct worker *self, const uint64_t *words, int count, int sender)
{
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(words[i], word_of(self, sender, i));
}

static void shift(struct worker *self, int count)
{
    const int distance = roll(self, size), stride = 1 + roll(self, 2), way = roll(self, 3);
    const int tag = roll(self, 1000), source = (rank + size - distance) % size;
    MPI_Datatype type;
    MPI_Request request;
    MPI_Message message;
    MPI_Type_vector(count, 1, stride, MPI_UINT64_T, &type);
    MPI_Type_commit(&type);
    fill(self, count, stride);
    (way ? MPI_Isend : MPI_Issend)(self->out, 1, type, (rank + distance) % size, tag, self->comm,
                                   &request);
    MPI_Type_free(&type);
    if (way == 1) {
        MPI_Mprobe(source, tag, self->comm, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(self->in, count, MPI_UINT64_T, &message, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(self->in, count, MPI_UINT64_T, source, MPI_ANY_TAG, self->comm, MPI_STATUS_IGNORE);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect(self, self->in, count, source);
}

static void reduce(struct worker *self, int count)
{
    MPI_Request request = MPI_REQUEST_NULL;
    const bool blocks = roll(self, 2);
    fill(self, count, 1);
    if (blocks)
        MPI_Allreduce(self->out, self->in, count, MPI_UINT64_T, MPI_SUM, self->comm);
    else
        MPI_Iallreduce(self->out, self->in, count, MPI_UINT64_T, MPI_SUM, self->comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect(self, self->in, count, size * (size + 1) / 2 - 1);
}

static void gather(struct worker *self, int count)
{
    count /= size;
    fill(self, count, 1);
    MPI_Allgather(self->out, count, MPI_UINT64_T, self->in, count, MPI_UINT64_T, self->comm);
    for (int sender = 0; sender < size; sender++)
        expect(self, self->in + sender * count, count, sender);
}

static void broadcast_in_halves(struct worker *self, int count)
{
    MPI_Comm half;
    MPI_Comm_split(self->comm, rank % 2, rank, &half);
    fill(self, count, 1);
    MPI_Bcast(self->out, count, MPI_UINT64_T, 0, half);
    MPI_Comm_free(&half);
    expect(self, self->out, count, rank % 2);
}

static void put_and_get(struct worker *self, int count)
{
    const int target = (rank + 1) % size;
    fill(self, count, 1);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, self->window);
    MPI_Put(self->out, count, MPI_UINT64_T, target, 0, count, MPI_UINT64_T, self->window);
    MPI_Win_flush(target, self->window);
    MPI_Get(self->in, count, MPI_UINT64_T, target, 0, count, MPI_UINT64_T, self->window);
    MPI_Win_unlock(target, self->window);
    expect(self, self->in, count, rank);
}

static void *work(void *argument)
{
    static void (*const steps[])(struct worker *, int) = {
        shift, shift, shift, reduce, gather, broadcast_in_halves, put_and_get};
    struct worker *self = argument;
    char name[32];
    snprintf(name, sizeof name, "progress.%d", (int)(self - workers));
    FILE *progress = rank == 0 ? fopen(name, "w") : NULL;
    for (int stops = false; !stops;) {
        for (int i = 0; i < STEPS_IN_ROUND; i++) {
            const int count = roll(self, MOST_WORDS >> roll(self, 16));
            steps[roll(self, sizeof steps / sizeof *steps)](self, count);
        }
        CHECK(rank != 0 || (fputc('.', progress) > 0 && !fflush(progress)));
        stops = access("stop", F_OK) == 0;
        MPI_Bcast(&stops, 1, MPI_INT, 0, self->comm);
    }
    if (progress)
        fclose(progress);
    return NULL;
}

static void hear(MPI_T_event_instance instance, MPI_T_event_registration registration,
                 MPI_T_cb_safety safety, void *unused)
{
    events_heard++;
}

static void prepare(struct worker *self, int index)
{
    self->dice = test_seed() * THREADS + index;
    MPI_Comm_dup(MPI_COMM_WORLD, &self->comm);
    if (index % 2)
        MPI_Win_create(self->exposed, sizeof self->exposed, 8, MPI_INFO_NULL, self->comm,
                       &self->window);
    else
        MPI_Win_allocate(sizeof self->exposed, 8, MPI_INFO_NULL, self->comm, &(void *){0},
                         &self->window);
}

int main(void)
{
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    for (int i = 0; i < THREADS; i++)
        prepare(&workers[i], i);

    MPI_T_event_registration registration = register_for("message_matched", workers[0].comm);
    MPI_T_event_register_callback(registration, MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_INFO_NULL, NULL,
                                  hear);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&workers[i].thread, NULL, work, &workers[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        MPI_Win_free(&workers[i].window);
        MPI_Comm_free(&workers[i].comm);
    }
    MPI_T_event_handle_free(registration, NULL, NULL);
    CHECK(events_heard > 0);
    return MPI_Finalize();
}
