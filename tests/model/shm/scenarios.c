// Model-checks the ring, the baton, the doorbell and going to sleep under C11's weak ordering.
//
// The real ring.h, ring.c, port.h, port.c, mailbox.h and mailbox.c run under checker/model.h. In
// every execution of every scenario, each packet must arrive once, in order and intact, with no
// data race, no use of freed memory and no hang. A send has no fence, so a wake-up can be missed.
// What is checked is what the transport claims: the time limit makes up for a missed wake-up, and
// none is missed if stores become visible while the sleeper lingers (see `enum waiting`).
// Then each ordering that the transport relies on is weakened in turn, and must cause a fault.
//
// Bounds: a scenario has 2 or 3 threads, and each sends up to 6 packets, after a sequential set-up.
// Rings have 2 to 16 cells and 1 KiB for payloads. Within a scenario the search is exhaustive, with
// no bound on preemptions, spinning or the age of a stale value. Each factor of ten in TEST_EFFORT
// adds a packet or a round to most scenarios.
//
// Left out: load buffering and the other points in checker/model.h; src/core, whose loops of
// sending, polling and waiting adapter.c restates; the allocator of shared blocks; rings of other
// jobs; single-copy transfers; and a thread that polls without the lock while another frees an
// overflowed ring, which is a deliberate race.
//
// Usage: model.shm [NAME]. With the name of a scenario or of a weakening, it runs only that one,
// and prints the trace of a fault even if the fault is expected.
#include "adapter.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { NEWCOMER = PROCESSES - 1 };

static int extra; // messages that TEST_EFFORT adds to a scenario

// Set-ups. Process 0 is the receiver wherever there is only one.

static void transfer(int from, int to, int bytes)
{
    become(from);
    send_to(to, bytes);
    become(to);
    receive_from(from, 1);
}

static void open_ring(void)
{
    transfer(1, 0, IN_CELL);
}

static void open_two_rings(void)
{
    transfer(1, 0, IN_CELL);
    transfer(2, 0, IN_CELL);
}

// Leaves 14 packets unread in a ring of 16 cells.
static void nearly_fill_cells(void)
{
    open_ring();
    become(1);
    for (int i = 0; i < 14; i++)
        send_to(0, IN_CELL);
}

// Leaves 4 packets unread. If the ring overflows next, it does so at its eighth packet, where a
// sender would usually write ahead into later cells.
static void fill_payload_ring(void)
{
    for (int i = 0; i < 3; i++)
        transfer(1, 0, IN_CELL);
    become(1);
    for (int i = 0; i < 4; i++)
        send_to(0, LARGEST_PAYLOAD);
}

// Leaves the baton and both pair buffers with process 0.
static void pair_rings(void)
{
    transfer(1, 0, IN_CELL);
    transfer(0, 1, IN_CELL);
    transfer(1, 0, IN_CELL);
}

// With two cells, the 255th lap starts at the 510th packet. That lap does without the baton.
static void approach_lap_without_baton(void)
{
    pair_rings();
    for (int i = 0; i < 507; i++) {
        transfer(0, 1, IN_CELL);
        transfer(1, 0, IN_CELL);
    }
}

// Fills the polled set, and lets it go idle. The first packet from NEWCOMER then makes the
// receiver stop polling the ring of process 1.
static void fill_polled_set(void)
{
    assert(polled_rings + 1 < NEWCOMER);
    for (int process = 1; process <= polled_rings; process++)
        transfer(process, 0, IN_CELL);
    for (int i = 0; i < polled_rings; i++)
        transfer(polled_rings + 1, 0, IN_CELL);
}

static void send_from_newcomer(void)
{
    fill_polled_set();
    become(NEWCOMER);
    send_to(0, IN_CELL);
}

// What the threads do.

static void stream(int process, int count, int bytes)
{
    for (int i = 0; process == 1 && i < count; i++)
        send_to(0, bytes);
    if (process == 0)
        receive_from(1, count);
}

static void short_stream(int process)
{
    stream(process, 2 + extra, IN_CELL);
}

static void cell_stream(int process)
{
    stream(process, 5 + extra, IN_CELL);
}

// The sizes do not divide the payload ring, so one payload has to skip its end.
static void payload_stream(int process)
{
    stream(process, 6 + extra, LARGEST_PAYLOAD - CACHE_LINE);
}

static void overflowing_stream(int process)
{
    stream(process, 3 + extra, IN_PAYLOAD);
}

static void stream_after_backlog(int process)
{
    if (process == 0)
        receive_from(1, 14);
    stream(process, 4 + extra, IN_CELL);
}

static void payloads_after_backlog(int process)
{
    if (process == 0)
        receive_from(1, 4);
    stream(process, 2 + extra, LARGEST_PAYLOAD);
}

static void ping_pong(int process, int rounds)
{
    for (int round = 0; round < rounds; round++) {
        if (process == 1)
            receive_from(0, 1);
        send_to(!process, round % 2 ? IN_PAYLOAD : IN_CELL);
        if (process == 0)
            receive_from(1, 1);
    }
}

static void one_round_trip(int process)
{
    ping_pong(process, 1 + extra);
}

static void round_trips(int process)
{
    ping_pong(process, 4 + extra);
}

static void exchanges(int process)
{
    for (int round = 0; round < 4 + extra; round++) {
        send_to(!process, IN_PAYLOAD);
        receive_from(!process, 1);
    }
}

// Each side sends by the baton, then twice on one pair buffer, then on the other pair buffer.
static void bursts(int process)
{
    for (int round = 0; round < 1 + extra; round++) {
        if (process == 1)
            receive_from(0, 4);
        send_to(!process, IN_CELL);
        send_in_parts(!process, 2, IN_PAYLOAD);
        send_to(!process, IN_PAYLOAD);
        if (process == 0)
            receive_from(1, 4);
    }
}

// Process 1 sends `count` packets, and the other sender one.
static void gather(int process, int count, int other)
{
    stream(process, count, IN_CELL);
    if (process == other)
        send_to(0, IN_CELL);
    if (process == 0)
        receive_from(other, 1);
}

static void one_packet_each(int process)
{
    gather(process, 1, 2);
}

static void two_senders(int process)
{
    gather(process, 2 + extra, 2);
}

static void sender_and_newcomer(int process)
{
    gather(process, 1 + extra, NEWCOMER);
}

static void stream_after_newcomer(int process)
{
    if (process == 0)
        receive_from(NEWCOMER, 1);
    stream(process, 2 + extra, IN_CELL);
}

// In these three, either thread of process 0 may deliver the packet that both wait for.
static void first_packet(int process)
{
    if (process == 1)
        send_to(0, IN_CELL);
    else
        await_total(1, 1);
}

static void second_packet(int process)
{
    if (process == 1)
        send_to(0, IN_CELL);
    else
        await_total(1, 2);
}

static void newcomers_packet(int process)
{
    await_total(NEWCOMER, 1);
}

// `processes` lists the process of each thread, in parentheses; their order changes only how long
// the check takes. The last arguments are the job's options.
#define SCENARIO(name, set_up, run, processes, paths, ...)                \
    {                                                                     \
        name, set_up, run, THREADS processes, .job = {__VA_ARGS__}, paths \
    }
#define THREADS(...) length_of(((int[]){__VA_ARGS__})), .process_of = {__VA_ARGS__}

static const struct scenario {
    const char *name;
    void (*set_up)(void);
    void (*run)(int process);
    int thread_count, process_of[MODEL_MOST_THREADS];
    struct job_options job;
    unsigned paths; // that some execution must take
} scenarios[] = {
    // The ring.
    SCENARIO("cells", NULL, cell_stream, (0, 1), FILLED_RING, .cells = 4),
    SCENARIO("batched-cells", nearly_fill_cells, stream_after_backlog, (0, 1), FILLED_RING,
             .cells = 16),
    SCENARIO("payloads", open_ring, payload_stream, (0, 1), FILLED_RING, .cells = 8),
    SCENARIO("cell-overflow", open_ring, overflowing_stream, (0, 1), OVERFLOWED, .cells = 2,
             .may_overflow = true),
    SCENARIO("payload-overflow", fill_payload_ring, payloads_after_backlog, (0, 1), OVERFLOWED,
             .cells = 16, .may_overflow = true),

    // The baton and the pair buffers.
    SCENARIO("pairing", NULL, exchanges, (0, 1), USED_BATON | USED_TRAY, .cells = 8),
    SCENARIO("pairing-in-turn", NULL, round_trips, (0, 1), USED_BATON, .cells = 8),
    SCENARIO("baton", pair_rings, round_trips, (0, 1), USED_BATON, .cells = 16),
    SCENARIO("baton-pause", approach_lap_without_baton, round_trips, (0, 1), USED_BATON | USED_TRAY,
             .cells = 2),
    SCENARIO("baton-crossing", pair_rings, exchanges, (0, 1), USED_BATON | USED_TRAY, .cells = 2),
    SCENARIO("pair_buffers", pair_rings, bursts, (0, 1), USED_BATON | USED_TRAY, .cells = 16),

    // The doorbell and the set of polled rings.
    SCENARIO("doorbell", NULL, two_senders, (0, 1, 2), 0, .cells = 4),
    SCENARIO("shared-bit", NULL, two_senders, (0, 1, 2), 0, .cells = 4, .share_a_bit = true),
    SCENARIO("displaced", fill_polled_set, sender_and_newcomer, (0, 1, NEWCOMER), STOPPED_POLLING,
             .cells = 4, SPIN_AND_SWEEP),
    SCENARIO("two-pollers", NULL, first_packet, (0, 0, 1), 0, .cells = 4, .has_threads = true),
    SCENARIO("two-pollers-displace", send_from_newcomer, newcomers_packet, (0, 0), STOPPED_POLLING,
             .cells = 4, .has_threads = true),

    // Sleeping, where the time limit makes up for a missed wake-up.
    SCENARIO("sleep", NULL, short_stream, (0, 1), WOKE_SLEEPER, .cells = 4, SLEEP),
    SCENARIO("sleep-displaced", send_from_newcomer, stream_after_newcomer, (0, 1),
             STOPPED_POLLING | WOKE_SLEEPER, .cells = 4, SLEEP),
    SCENARIO("sleep-for-room", open_ring, short_stream, (0, 1), FILLED_RING | WOKE_SLEEPER,
             .cells = 2, SLEEP),

    // Sleeping, where no wake-up may be missed.
    SCENARIO("wake", NULL, short_stream, (0, 1), WOKE_SLEEPER, .cells = 4, SLEEP_UNTIL_WOKEN),
    SCENARIO("wake-displaced", send_from_newcomer, stream_after_newcomer, (0, 1),
             STOPPED_POLLING | WOKE_SLEEPER, .cells = 4, SLEEP_UNTIL_WOKEN),
    SCENARIO("wake-for-room", open_ring, short_stream, (0, 1), FILLED_RING | WOKE_SLEEPER,
             .cells = 2, SLEEP_UNTIL_WOKEN),
    SCENARIO("wake-by-baton", pair_rings, one_round_trip, (0, 1), USED_BATON | WOKE_SLEEPER,
             .cells = 16, SLEEP_UNTIL_WOKEN),
    SCENARIO("wake-by-two", open_two_rings, one_packet_each, (0, 1, 2), WOKE_SLEEPER, .cells = 16,
             SLEEP_UNTIL_WOKEN),
    SCENARIO("wake-two-threads", open_ring, second_packet, (0, 0, 1), WOKE_SLEEPER, .cells = 16,
             SLEEP_UNTIL_WOKEN, .has_threads = true),
};

#define WITHOUT(kind, word) .order = {word, memory_order_##kind}, .name = word "-" #kind

// Each of these changes must cause its fault in its scenario.
static const struct weakening {
    const char *name, *scenario;
    enum model_fault fault;
    struct model_weakening order;
    enum omission omission;
    bool drops_sender_fence, drops_time_limit;
} weakenings[] = {
    {WITHOUT(release, "stamp"), "cells", FAULT_DATA_RACE},
    {WITHOUT(acquire, "stamp"), "cells", FAULT_DATA_RACE},
    {WITHOUT(release, "cells_read"), "cells", FAULT_DATA_RACE},
    {WITHOUT(acquire, "cells_read"), "batched-cells", FAULT_DATA_RACE},
    {WITHOUT(release, "payload_read"), "payloads", FAULT_DATA_RACE},
    {WITHOUT(acquire, "payload_read"), "payloads", FAULT_DATA_RACE},
    {WITHOUT(release, "turn"), "baton", FAULT_DATA_RACE},
    {WITHOUT(acquire, "turn"), "baton", FAULT_DATA_RACE},
    {WITHOUT(release, "new_rings"), "doorbell", FAULT_DATA_RACE},
    {WITHOUT(acquire, "new_rings"), "doorbell", FAULT_DATA_RACE},
    {WITHOUT(release, "doorbell"), "doorbell", FAULT_HANG},
    {WITHOUT(acquire, "doorbell"), "doorbell", FAULT_HANG},
    {WITHOUT(release, "polled_count"), "two-pollers", FAULT_BAD_ADDRESS},
    {WITHOUT(acquire, "polled_count"), "two-pollers", FAULT_BAD_ADDRESS},
    {WITHOUT(release, "polled_ring"), "two-pollers-displace", FAULT_DATA_RACE},
    {WITHOUT(acquire, "polled_ring"), "two-pollers-displace", FAULT_DATA_RACE},
    {"no-sweep-in-polls", "displaced", FAULT_HANG, .omission = OMIT_SWEEP},
    {"no-sweep-before-sleep", "sleep-displaced", FAULT_HANG, .omission = OMIT_SWEEP},
    {"no-time-limit", "sleep", FAULT_LOST_WAKE_UP, .drops_time_limit = true},
    {"no-lingering", "wake", FAULT_LOST_WAKE_UP, .omission = OMIT_LINGERING},
    {"no-sender-fence", "wake", FAULT_LOST_WAKE_UP, .drops_sender_fence = true},
    {"no-last-poll", "wake", FAULT_LOST_WAKE_UP, .omission = OMIT_LAST_POLL},
    {"no-wake-call", "wake", FAULT_LOST_WAKE_UP, .omission = OMIT_WAKE_CALL},
};

static const struct scenario *scenario;
static const struct weakening *weakening;

static void set_up(void)
{
    struct job_options job = scenario->job;
    job.omission = weakening->omission;
    start_job(job);
    if (scenario->set_up)
        scenario->set_up();
    paths_taken = 0;
}

static void run(int thread)
{
    scenario->run(scenario->process_of[thread]);
}

static void on_switch(int thread)
{
    become(scenario->process_of[thread]);
}

static const struct scenario *scenario_named(const char *name)
{
    for (size_t i = 0; i < length_of(scenarios); i++)
        if (strcmp(scenarios[i].name, name) == 0)
            return &scenarios[i];
    abort();
}

// A weakening that changes nothing and expects no fault checks the scenario as it is.
static bool passes(const struct weakening *chosen, bool always_trace)
{
    weakening = chosen;
    scenario = scenario_named(weakening->scenario);
    const enum waiting waiting = scenario->job.waiting;
    const clock_t start = clock();
    const struct model_result result = model_check(&(struct model_test){
        .set_up = set_up,
        .thread_count = scenario->thread_count,
        .run = run,
        .on_switch = on_switch,
        .name_of = name_of_word,
        .weakening = weakening->order,
        .signal_fences_are_real = waiting == SLEEP_UNTIL_WOKEN && !weakening->drops_sender_fence,
        .sleep_has_time_limit = waiting == SLEEP && !weakening->drops_time_limit});
    const unsigned paths_missed = result.fault ? 0 : scenario->paths & ~paths_taken;
    const bool is_right =
        result.fault == weakening->fault && (result.fault || result.executions) && !paths_missed;
    printf("%-6s %-22s %5.1f s  ", is_right ? "ok" : "FAILED", weakening->name,
           (double)(clock() - start) / CLOCKS_PER_SEC);
    if (result.fault)
        printf("%s\n", result.message);
    else
        printf("no fault in %ld executions, with %ld timeouts\n", result.executions,
               result.timeouts);
    if (paths_missed)
        printf("  no execution took the paths %#x of adapter.h\n", paths_missed);
    if (result.fault && (always_trace || !is_right))
        model_print_trace();
    fflush(stdout);
    return is_right;
}

int main(int argc, char **argv)
{
    const char *effort = getenv("TEST_EFFORT"), *only = argc > 1 ? argv[1] : NULL;
    for (long left = effort ? strtol(effort, NULL, 10) : 1; left >= 10; left /= 10)
        extra++;
    int checks = 0, failures = 0;
    for (size_t i = 0; i < length_of(scenarios) + length_of(weakenings); i++) {
        const struct weakening check =
            i < length_of(scenarios) ? (struct weakening){scenarios[i].name, scenarios[i].name}
                                     : weakenings[i - length_of(scenarios)];
        if (only && strcmp(only, check.name) != 0)
            continue;
        checks++;
        failures += !passes(&check, only);
    }
    if (!checks)
        fprintf(stderr, "no scenario or weakening is named %s\n", only);
    return failures || !checks;
}
