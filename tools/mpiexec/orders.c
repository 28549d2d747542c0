// The root orders each job from the nodes that are to run it, and they carry the order out.
#include "orders.h"

#include "checkpoints.h"
#include "common/local_socket.h"
#include "fates.h"
#include "image/journal/recorder.h"
#include "nodes.h"
#include "placement.h"
#include "post.h"
#include "server.h"
#include "start.h"
#include "verdict.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct order {
    struct job *job;
    int run_count;
    struct bytes tail;
    STAILQ_ENTRY(order) link;
};

// A rank of this node that waits to hear how its spawn went.
struct spawner {
    int socket;
    LIST_ENTRY(spawner) link;
};

static STAILQ_HEAD(, order) waiting = STAILQ_HEAD_INITIALIZER(waiting);
static LIST_HEAD(, spawner) spawners;

struct job *order_job(const struct programs *programs, const struct bytes *runs)
{
    struct order *order = allocate(1, sizeof *order);
    order->run_count = (int)(bytes_size(runs) / sizeof(struct run));
    order->job = job_create(job_next_number(), (void *)bytes_first(runs), order->run_count);
    order->job->id = local_random_name();
    job_begin(order->job);
    bytes_add(&order->tail, bytes_first(runs), bytes_size(runs));
    programs_write(programs, &order->tail);
    STAILQ_INSERT_TAIL(&waiting, order, link);
    return order->job;
}

static void send_order(const struct order *order)
{
    const struct job *job = order->job;
    for (const int *node = job->nodes; node < job->nodes + job->node_count; node++)
        post_with(*node, job_order, bytes_first(&order->tail), bytes_size(&order->tail),
                  job->number, order->run_count, job->id, job->parent_port, node_share(*node),
                  job->spawner < 0 ? 0 : checkpoints_recorded_lineage(), nodes[*node].part);
}

void orders_send(void)
{
    nodes_summon();
    if (nodes_are_awaited() || (nodes_are_many() && verdict->failed))
        return;
    for (struct order *order; (order = STAILQ_FIRST(&waiting)); free(order)) {
        STAILQ_REMOVE_HEAD(&waiting, link);
        send_order(order);
        bytes_free(&order->tail);
    }
    checkpoints_go_on();
}

bool orders_are_waiting(void)
{
    return !STAILQ_EMPTY(&waiting);
}

// NULL, with the reason, if the ranks have no place.
static struct job *place_job(const struct programs *programs, int parent_node, char *problem,
                             size_t room)
{
    const long size = programs_ranks(programs);
    if (size < 1 || size > MOST_RANKS) {
        snprintf(problem, room, "cannot start %ld ranks: a job has at most %d", size, MOST_RANKS);
        return NULL;
    }
    struct bytes runs = {0};
    const char *stranger = place_ranks(programs, parent_node, &runs);
    if (stranger)
        snprintf(problem, room, "the info key \"host\" is '%.200s', which mpiexec was not given",
                 stranger);
    struct job *job = stranger ? NULL : order_job(programs, &runs);
    bytes_free(&runs);
    return job;
}

void order_first_job(const struct options *options)
{
    char problem[128];
    if (place_job(&options->programs, ROOT, problem, sizeof problem))
        orders_send();
    else
        verdict_fail(EXIT_CANNOT_RUN, "%s", problem);
}

static bool runs_are_sound(const struct run *runs, int count, const struct programs *programs)
{
    long size = 0;
    for (const struct run *run = runs; run < runs + count; run++) {
        if (run->ranks < 1 || run->appnum < HAS_ENDED || run->appnum >= programs->count ||
            run->node < 0 || run->node > MOST_RANKS)
            return false;
        size += run->ranks;
    }
    return size <= MOST_RANKS;
}

// NULL if the order is malformed.
static struct job *read_order(const struct job_order *order, struct delivery delivery,
                              struct programs *programs)
{
    const struct run *runs = (const void *)delivery.tail;
    const size_t run_bytes = (size_t)order->run_count * sizeof *runs;
    if (order->job < 0 || order->run_count < 1 || run_bytes > delivery.tail_size ||
        !programs_read(programs, delivery.tail + run_bytes, delivery.tail_size - run_bytes) ||
        !runs_are_sound(runs, order->run_count, programs))
        return NULL;
    struct job *job =
        is_root() ? job_find(order->job) : job_create(order->job, runs, order->run_count);
    job->id = order->id;
    job->parent_port = order->parent_port;
    if (order->lineage &&
        recorder_start((struct recorder_place){order->lineage, order->part,
                                               !is_root() || nodes_are_many(), server_name()}) == 0)
        job->recorder = recorder_name(order->lineage, order->part);
    return job;
}

void hear_job_order(const struct job_order *order, struct delivery delivery)
{
    struct programs programs = {0};
    struct start_failure failure = {EXIT_CANNOT_RUN, "the job's order is malformed"};
    struct job *job = read_order(order, delivery, &programs);
    if (!job || !start_job(job, &programs, order->share, &failure))
        post_text(ROOT, job_failure, failure.line, order->job, failure.status);
    programs_free(&programs);
}

void hear_job_recall(const struct job_recall *recall, struct delivery delivery)
{
    if (job_find(recall->job))
        job_cancel(job_find(recall->job));
}

void spawn_on_request(int socket, uint64_t parent_port, int order)
{
    struct spawner *spawner = allocate(1, sizeof *spawner);
    spawner->socket = socket;
    LIST_INSERT_HEAD(&spawners, spawner, link);
    struct bytes text = bytes_of_file(order, LONGEST_TAIL / 2);
    post_with(ROOT, spawn_request, bytes_first(&text), bytes_size(&text), socket, parent_port);
    bytes_free(&text);
}

void hear_spawn_request(const struct spawn_request *request, struct delivery delivery)
{
    struct programs programs = {0};
    struct boot_spawned answer = {"the spawn order is malformed"};
    struct job *job = is_root() && programs_read(&programs, delivery.tail, delivery.tail_size)
                          ? place_job(&programs, delivery.from, answer.problem, sizeof answer)
                          : NULL;
    programs_free(&programs);
    if (job) {
        job->parent_port = request->parent_port;
        job->spawner_node = delivery.from;
        job->spawner = request->caller;
        orders_send();
    } else {
        post_text(delivery.from, spawn_answer, answer.problem, request->caller);
    }
}

void hear_spawn_answer(const struct spawn_answer *message, struct delivery delivery)
{
    struct spawner *spawner = LIST_FIND(&spawners, socket, message->caller);
    if (!spawner)
        return;
    struct boot_spawned answer = {""};
    snprintf(answer.problem, sizeof answer.problem, "%s", delivery.tail);
    local_send(spawner->socket, &answer, sizeof answer, -1);
    close(spawner->socket);
    LIST_REMOVE(spawner, link);
    free(spawner);
}

void hear_knock(const struct knock *knock, struct delivery delivery)
{
    close(local_connect(knock->name));
}
