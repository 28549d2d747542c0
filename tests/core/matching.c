// Matching against a model: two plain lists, searched from the front. Rank 0 receives, and one
// seeded script, which all ranks follow, fixes the order in which messages reach it.
// RUN: ranks=1,2,4,12
// RUN: ranks=3 LUCID_RING_CELLS=2 LUCID_EAGER_LIMIT=0
// RUN: ranks=3 threads LUCID_TRANSPORT=net
#include "check.h"

enum { STEPS = 6000, PHASE = 750, NONE = -1 };

struct item {
    int source, tag;
    int partner; // the step that matched it
    bool is_receive, waiting;
    int value;
    MPI_Request request;
};

static struct item items[STEPS];
static MPI_Comm data, control;
static int rank, size;
static uint64_t seed;

static bool fits(const struct item *receive, const struct item *message)
{
    return (receive->source == MPI_ANY_SOURCE || receive->source == message->source) &&
           (receive->tag == MPI_ANY_TAG || receive->tag == message->tag);
}

static int oldest_match(int step)
{
    const struct item *new = &items[step];
    for (int i = 0; i < step; i++)
        if (items[i].waiting && items[i].is_receive != new->is_receive &&
            (new->is_receive ? fits(new, &items[i]) : fits(&items[i], new)))
            return i;
    return NONE;
}

static void model_step(int step)
{
    const int other = oldest_match(step);
    items[step].partner = other;
    items[step].waiting = other == NONE;
    if (other != NONE) {
        items[other].partner = step;
        items[other].waiting = false;
    }
}

// Both communicators share a ring, so the message has arrived once the word that follows it has.
static void send_step(int step)
{
    struct item *item = &items[step];
    item->value = step;
    if (rank == 0 && item->source != 0)
        MPI_Send(NULL, 0, MPI_INT, item->source, 0, control);
    if (rank == item->source) {
        if (rank != 0)
            MPI_Recv(NULL, 0, MPI_INT, 0, 0, control, MPI_STATUS_IGNORE);
        MPI_Isend(&item->value, 1, MPI_INT, 0, item->tag, data, &item->request);
        MPI_Send(NULL, 0, MPI_INT, 0, 1, control);
    }
    if (rank == 0)
        MPI_Recv(NULL, 0, MPI_INT, item->source, 1, control, MPI_STATUS_IGNORE);
}

static void receive_step(int step, bool by_probe)
{
    struct item *item = &items[step];
    int found;
    MPI_Status status;
    MPI_Message message = MPI_MESSAGE_NULL;
    if (by_probe)
        MPI_Improbe(item->source, item->tag, data, &found, &message, &status);
    else
        MPI_Iprobe(item->source, item->tag, data, &found, &status);
    CHECK_EQUAL(found, item->partner != NONE);
    if (found) {
        CHECK_EQUAL(status.MPI_SOURCE, items[item->partner].source);
        CHECK_EQUAL(status.MPI_TAG, items[item->partner].tag);
    }
    if (by_probe && found)
        MPI_Imrecv(&item->value, 1, MPI_INT, &message, &item->request);
    else
        MPI_Irecv(&item->value, 1, MPI_INT, item->source, item->tag, data, &item->request);
}

static void cancel_receive(struct item *item)
{
    if (!item->is_receive || !item->waiting)
        return;
    item->waiting = false;
    if (rank == 0)
        MPI_Cancel(&item->request);
}

// Phases that favour one side in turn let each queue grow long and drain again.
static void take_step(int step)
{
    struct item *item = &items[step];
    const int phase = step / PHASE;
    *item = (struct item){.request = MPI_REQUEST_NULL};
    item->is_receive = random_below(&seed, 10) < (phase % 4 == 0 || phase % 4 == 3 ? 9 : 1);
    item->source = random_below(&seed, size);
    item->tag = random_below(&seed, 40) * 1000003;
    if (item->is_receive && random_below(&seed, 5) == 0)
        item->source = MPI_ANY_SOURCE;
    if (item->is_receive && random_below(&seed, 8) == 0)
        item->tag = MPI_ANY_TAG;
    model_step(step);
    const bool by_probe = random_below(&seed, 2);
    if (!item->is_receive)
        send_step(step);
    else if (rank == 0)
        receive_step(step, by_probe);
    if (random_below(&seed, 10) == 0)
        cancel_receive(&items[random_below(&seed, step + 1)]);
}

static void check_receive(struct item *item)
{
    int cancelled;
    MPI_Status status;
    cancel_receive(item);
    MPI_Wait(&item->request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK_EQUAL(cancelled, item->partner == NONE);
    if (!cancelled)
        CHECK_EQUAL(item->value, item->partner);
}

static void check_leftover(int step)
{
    int value;
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, data, MPI_STATUS_IGNORE);
    CHECK_EQUAL(value, step);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_dup(MPI_COMM_WORLD, &data);
    MPI_Comm_dup(MPI_COMM_WORLD, &control);
    rank = rank_in(data);
    size = size_of(data);
    seed = test_seed();
    for (int step = 0; step < STEPS; step++)
        take_step(step);
    for (int step = 0; rank == 0 && step < STEPS; step++)
        if (items[step].is_receive)
            check_receive(&items[step]);
    for (int step = 0; rank == 0 && step < STEPS; step++)
        if (!items[step].is_receive && items[step].waiting)
            check_leftover(step);
    for (int step = 0; step < STEPS; step++)
        MPI_Wait(&items[step].request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&data);
    MPI_Comm_free(&control);
    MPI_Finalize();
}
