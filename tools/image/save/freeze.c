// Stops all threads of a job at a moment when it can be saved, and lets them continue.
#include "freeze.h"

#include "common/clock.h"
#include "common/log.h"
#include "image/files.h"
#include "image/process/mappings.h"
#include "image/report.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// How long to wait for all ranks to start MPI, for callbacks, and for any other obstacle to pass.
#define START_TIMEOUT (30 * SECOND)
#define CALLBACK_TIMEOUT (600 * SECOND)
#define OBSTACLE_TIMEOUT (3 * SECOND)

static const struct save_options *options;
static struct freeze freeze;
static TABLE_OF(struct frozen_rank *) known_ranks; // from all attempts so far

// Sleeps for a quarter of the time that has passed since `since`, within limits.
static void back_off(int64_t since)
{
    usleep((useconds_t)(min64(20 * MICROSECOND + (clock_now() - since) / 4, SECOND / 4) / 1000));
}

// Returns false if there is no anchor at `anchor_at`, as when the rank has ended.
static bool read_anchor(struct frozen_rank *rank)
{
    struct anchor *found = &rank->anchor;
    return read_at(rank->tracee.memory, found, sizeof *found, rank->anchor_at) == sizeof *found &&
           memcmp(found->magic, ANCHOR_MAGIC, sizeof found->magic) == 0 &&
           (uintptr_t)found->self == rank->anchor_at;
}

// The anchor is initialized data, so it lies in a writable mapping that follows a read-only one.
// The search goes downwards, since libraries have the highest addresses.
static bool find_anchor(struct frozen_rank *rank)
{
    struct mappings maps = mappings_read(rank->member.pid, false);
    bool is_found = false;
    for (size_t i = maps.list.count; i-- > 1 && !is_found;) {
        const struct mapping *data = &maps.list.items[i], *before = data - 1;
        if (data->shared || !(data->protection & PROT_WRITE) || before->end != data->start ||
            (before->protection & (PROT_READ | PROT_WRITE)) != PROT_READ)
            continue;
        for (uint64_t at = data->start; at < data->end && !is_found; at += PAGE) {
            rank->anchor_at = at;
            is_found = read_anchor(rank);
        }
    }
    mappings_free(&maps);
    if (is_found && rank->anchor.version > ANCHOR_VERSION)
        give_up("%s runs a newer Lucid than this one; use its commands", rank->tracee.name);
    if (is_found && rank->anchor.version > 1)
        rank->tracee.finish_transfer = (uintptr_t)rank->anchor.finish_transfer;
    return is_found;
}

// Returns NULL if the rank has just ended.
static struct frozen_rank *find_or_open_rank(const struct member *member)
{
    table_for_each (known, known_ranks)
        if ((*known)->member.pid == member->pid)
            return *known;
    struct frozen_rank *rank = allocate(1, sizeof *rank);
    rank->member = *member;
    if (tracee_open(&rank->tracee, member->pid, rank_name(member->job, member->rank)) &&
        find_anchor(rank))
        return *table_add(known_ranks, 1) = rank;
    close(rank->tracee.memory);
    free(rank);
    return NULL;
}

static const char *obstacle_in(const struct member *member, const char *what)
{
    static char sentence[REPORT_TEXT];
    snprintf(sentence, sizeof sentence, "%s %s", rank_name(member->job, member->rank), what);
    return sentence;
}

static const char *ended_obstacle(const struct member *member)
{
    return obstacle_in(member, "has ended, or its main thread has");
}

static const struct member *first_outside_mpi(const struct node_ranks *node_ranks)
{
    for (uint32_t i = 0; i < node_ranks->count; i++)
        if (node_ranks->members[i].state == MEMBER_OUTSIDE_MPI)
            return &node_ranks->members[i];
    return NULL;
}

static struct node_ranks *current_ranks(void)
{
    struct node_ranks *node_ranks = options->node_ranks();
    if (node_ranks->is_ending)
        give_up("the job is ending");
    return node_ranks;
}

static const char *list_ranks(void)
{
    for (const int64_t start = clock_now();; back_off(start)) {
        free(freeze.node_ranks);
        freeze.node_ranks = current_ranks();
        const struct member *late = first_outside_mpi(freeze.node_ranks);
        if (!late)
            break;
        if (clock_now() - start > START_TIMEOUT)
            give_up("%s", obstacle_in(late, "has not started MPI; try again when it has"));
    }
    freeze.ranks.count = 0;
    for (uint32_t i = 0; i < freeze.node_ranks->count; i++) {
        const struct member *member = &freeze.node_ranks->members[i];
        if (member->state != MEMBER_RUNNING)
            continue;
        struct frozen_rank *rank = find_or_open_rank(member);
        if (!rank)
            return ended_obstacle(member);
        rank->index = i;
        *table_add(freeze.ranks, 1) = rank;
    }
    return NULL;
}

// Asks the library's callback thread to do all STEP_ values (anchor.h) up to `last_step`. The
// caller must stop and release the process, which wakes that thread from its futex.
static void ask_for_steps(struct frozen_rank *rank, int last_step)
{
    const bool lacks_drain = rank->anchor.version == 1;
    const uint32_t steps = STEPS - lacks_drain;
    const uint32_t wanted = last_step + 1 - (lacks_drain && last_step >= STEP_DRAIN_NETWORK);
    const uint32_t asked = rank->anchor.asked / steps * steps + wanted;
    rank->anchor.asked = asked;
    rank->steps = (last_step + 1) % STEPS;
    write_at(rank->tracee.memory, &asked, sizeof asked,
             rank->anchor_at + offsetof(struct anchor, asked));
}

static bool has_steps_left(struct frozen_rank *rank)
{
    return read_anchor(rank) && rank->anchor.answered != rank->anchor.asked;
}

static void await_steps(void)
{
    const int64_t start = clock_now();
    for_each_frozen (rank, &freeze) {
        for (; has_steps_left(rank); back_off(start)) {
            free(current_ranks()); // the callback may be waiting for a rank that has died
            if (clock_now() - start > CALLBACK_TIMEOUT)
                give_up(rank->steps == STEP_PREPARE + 1 || !rank->steps
                            ? "a checkpoint callback of %s has not returned"
                            : "the network of %s has not become idle",
                        rank->tracee.name);
        }
    }
}

static void do_steps(int last_step)
{
    for_each_frozen (rank, &freeze) {
        if (rank->steps > last_step || !read_anchor(rank) || !rank->anchor.listening)
            continue;
        if (tracee_stop(&rank->tracee))
            ask_for_steps(rank, last_step);
        tracee_detach(&rank->tracee);
    }
    await_steps();
    node_barrier();
}

static void allow_pins(const struct frozen_rank *rank, bool allowed)
{
    const uint32_t refused = !allowed;
    write_at(rank->tracee.memory, &refused, sizeof refused,
             (uintptr_t)rank->anchor.pins + offsetof(struct pins, refused));
}

static bool is_pinned(const struct frozen_rank *rank)
{
    uint32_t held = 0;
    read_at(rank->tracee.memory, &held, sizeof held,
            (uintptr_t)rank->anchor.pins + offsetof(struct pins, held));
    return held;
}

static bool ranks_are_unchanged(void)
{
    scoped struct node_ranks *now = options->node_ranks();
    return now->count == freeze.node_ranks->count &&
           memcmp(now, freeze.node_ranks, node_ranks_size(now->count)) == 0;
}

static const char *stop_all(obstacle_check *check)
{
    freeze.began = clock_now();
    for_each_frozen (rank, &freeze)
        allow_pins(rank, false);
    for_each_frozen (rank, &freeze)
        while (is_pinned(rank) && clock_now() - freeze.began < OBSTACLE_TIMEOUT / 4)
            back_off(freeze.began);
    const char *obstacle = check(&freeze, false); // after the pins, as pinned code opens sockets
    if (obstacle)
        return obstacle;
    for_each_frozen (rank, &freeze)
        tracee_interrupt(&rank->tracee, true);
    for_each_frozen (rank, &freeze) {
        if (!tracee_stop(&rank->tracee) || !read_anchor(rank))
            return ended_obstacle(&rank->member);
        if (is_pinned(rank))
            return obstacle_in(&rank->member, "is starting MPI, or a new job");
        if (rank->anchor.listening && rank->steps < STEP_GO_ON)
            return obstacle_in(&rank->member, "has only just registered a callback");
    }
    return ranks_are_unchanged() ? NULL : "ranks keep starting or ending";
}

// With `is_final`, the callbacks are told to continue. That must not fail even if a debugger has
// attached meanwhile, since exiting while we trace a rank would kill it.
static void resume_all(bool is_final)
{
    table_for_each (each, known_ranks) {
        struct frozen_rank *rank = *each;
        if (is_final && rank->steps && read_anchor(rank)) {
            ask_for_steps(rank, STEP_GO_ON);
            tracee_interrupt(&rank->tracee, false);
        }
        allow_pins(rank, true);
    }
    table_for_each (each, known_ranks)
        tracee_detach(&(*each)->tracee);
}

int64_t freeze_release(void)
{
    resume_all(true);
    options->holding(false);
    return clock_now() - freeze.began;
}

static void undo_freeze(void)
{
    freeze_release();
}

struct freeze *freeze_job(const struct save_options *given, obstacle_check *check)
{
    options = given;
    undo_on_failure(undo_freeze);
    for (int64_t start = 0, tries = 0;; tries++, back_off(start)) {
        const char *obstacle = node_barrier_exchange(list_ranks(), NULL);
        options->holding(true);
        if (!obstacle) {
            // Each step needs the network of every rank as the step before has left it.
            for (int step = STEP_PREPARE; step < STEP_GO_ON; step++)
                do_steps(step);
            obstacle = stop_all(check);
            obstacle = node_barrier_exchange(obstacle ? obstacle : check(&freeze, true), NULL);
        }
        if (!obstacle)
            return &freeze;
        log_debug("checkpoint: attempt %ld to stop the job has failed: %s", tries + 1, obstacle);
        // Ranks on several nodes have closed the network, and may need it to clear the obstacle.
        resume_all(is_multi_node());
        if (is_multi_node())
            await_steps();
        if (!start)
            start = clock_now();
        if (clock_now() - start > OBSTACLE_TIMEOUT && tries > 3)
            give_up("%s", obstacle);
    }
}

void freeze_await_resume(void)
{
    const int64_t start = clock_now();
    for_each_frozen (rank, &freeze)
        while (has_steps_left(rank) && clock_now() - start < OBSTACLE_TIMEOUT)
            back_off(start);
}

void freeze_kill(void)
{
    for_each_frozen (rank, &freeze)
        kill(rank->member.pid, SIGKILL);
    for_each_frozen (rank, &freeze)
        tracee_kill(&rank->tracee);
}

void freeze_add_to_counter(size_t offset, uint64_t amount)
{
    for_each_frozen (rank, &freeze) {
        uint64_t count;
        const uint64_t address = rank->anchor_at + offset;
        if (read_at(rank->tracee.memory, &count, sizeof count, address) == sizeof count)
            write_at(rank->tracee.memory, &(uint64_t){count + amount}, sizeof count, address);
    }
}
