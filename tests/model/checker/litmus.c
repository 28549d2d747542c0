// Checks the checker: the classic litmus tests must have exactly the outcomes that C11 gives them,
// and each kind of fault must be found.
#include "model.h"

#include <assert.h>
#include <stdio.h>

static struct {
    _Atomic uint32_t x, y;
    int data;
    uint32_t results[4];
} * shared;

// The orders that a test uses for its stores, its loads and its fences.
static struct orders {
    memory_order store, load, writer_fence, reader_fence;
} orders;

static uint32_t outcomes; // a bit for each value of `results`, read as a binary number
static int result_count;

#define X (&shared->x)
#define Y (&shared->y)
#define RESULT(index) (shared->results[index])

// GCC turns an order that is not a constant into seq_cst, so these spell out each case.
static void store(_Atomic uint32_t *word, uint32_t value)
{
    if (orders.store == memory_order_release)
        store_release(word, value);
    else
        store_relaxed(word, value);
}

static uint32_t load(_Atomic uint32_t *word)
{
    return orders.load == memory_order_acquire ? load_acquire(word) : load_relaxed(word);
}

static void fence(memory_order order)
{
    if (order == memory_order_seq_cst)
        atomic_thread_fence(memory_order_seq_cst);
    else if (order == memory_order_release)
        atomic_thread_fence(memory_order_release);
    else if (order == memory_order_acquire)
        atomic_thread_fence(memory_order_acquire);
}

// The reader is thread 0, so that its loads have to wait for stores that come later.
static void message_passing(int thread)
{
    if (thread == 0) {
        RESULT(0) = load(Y);
        fence(orders.reader_fence);
        RESULT(1) = load_relaxed(X);
    } else {
        store_relaxed(X, 1);
        fence(orders.writer_fence);
        store(Y, 1);
    }
}

static void store_buffering(int thread)
{
    store(thread ? Y : X, 1);
    fence(orders.writer_fence);
    RESULT(thread) = load(thread ? X : Y);
}

static void load_buffering(int thread)
{
    RESULT(thread) = load(thread ? X : Y);
    store(thread ? Y : X, 1);
}

static void read_coherence(int thread)
{
    if (thread == 1) {
        store(X, 1);
        return;
    }
    RESULT(0) = load(X);
    RESULT(1) = load(X);
}

static void independent_reads(int thread)
{
    if (thread >= 2) {
        store(thread == 2 ? X : Y, 1);
        return;
    }
    RESULT(2 * thread) = load(thread ? Y : X);
    fence(orders.reader_fence);
    RESULT(2 * thread + 1) = load(thread ? X : Y);
}

// Thread 1 passes on that it has seen X. Thread 0 reads Y and then X.
static void causality(int thread)
{
    if (thread == 2)
        store_relaxed(X, 1);
    else if (thread == 1)
        store(Y, load_relaxed(X));
    else
        message_passing(0);
}

// Each thread's result says whether its first store came after the other thread's second.
static void two_plus_two_writes(int thread)
{
    store(thread ? Y : X, 1);
    fence(orders.writer_fence);
    store(thread ? X : Y, 0);
}

static void release_sequence(int thread)
{
    if (thread == 0) {
        RESULT(0) = load(Y) == 2;
        RESULT(1) = load_relaxed(X);
    } else if (thread == 1) {
        atomic_fetch_add_explicit(Y, 1, memory_order_relaxed);
    } else {
        message_passing(1);
    }
}

static void one_winner(int thread)
{
    uint32_t expected = 0;
    RESULT(thread) = atomic_compare_exchange_strong(X, &expected, 1);
}

static void plain_payload(int thread)
{
    if (thread == 1) {
        shared->data = 1;
        store(Y, 1);
        return;
    }
    for (model_begin_spin(); !load(Y); model_begin_spin())
        model_spin_failed();
    RESULT(0) = shared->data;
}

static void endless_spin(int thread)
{
    if (thread == 1)
        store(X, 1);
    else
        plain_payload(0);
}

static void false_assertion(int thread)
{
    message_passing(thread);
    assert(thread == 1 || RESULT(0) <= RESULT(1));
}

static void use_after_free(int thread)
{
    model_free(&shared->data, sizeof shared->data);
    RESULT(0) = shared->data;
}

// Thread 0 announces in X that it will sleep, and looks for the news in Y once more.
static void sleep_and_wake(int thread)
{
    store(thread ? Y : X, 1);
    fence(orders.writer_fence);
    if (thread == 0 && !load(Y))
        model_sleep(X, 1);
    if (thread == 1 && load(X))
        store(X, 0);
}

static void set_up(void)
{
    shared = model_allocate(sizeof *shared);
}

static void note_results(void)
{
    uint32_t outcome = 0;
    for (int i = 0; i < result_count; i++)
        outcome = 2 * outcome + RESULT(i);
    outcomes |= 1U << outcome;
}

static void note_final_values(void)
{
    outcomes |= 1U << (2 * load_relaxed(X) + load_relaxed(Y));
}

#define RELAXED .store = memory_order_relaxed
#define RELEASE_ONLY .store = memory_order_release
#define ACQUIRE_ONLY .load = memory_order_acquire
#define RELEASE_ACQUIRE RELEASE_ONLY, ACQUIRE_ONLY
#define LIGHT_FENCES .writer_fence = memory_order_release, .reader_fence = memory_order_acquire
#define FULL_FENCES .writer_fence = memory_order_seq_cst, .reader_fence = memory_order_seq_cst
#define LITMUS(function, kind, ...)                                 \
    {                                                               \
        .name = #function ", " #kind, function, {kind}, __VA_ARGS__ \
    }

static const struct litmus {
    const char *name;
    void (*run)(int thread);
    struct orders orders;
    int threads, results;
    uint32_t forbidden; // the outcomes that must not occur; all others must
    long executions;    // 0 if not checked
    enum model_fault fault;
} tests[] = {
    LITMUS(message_passing, RELAXED, 2, 2, 0, 4),
    LITMUS(message_passing, RELEASE_ONLY, 2, 2, 0, 4),
    LITMUS(message_passing, ACQUIRE_ONLY, 2, 2, 0, 4),
    LITMUS(message_passing, RELEASE_ACQUIRE, 2, 2, 1 << 2, 3),
    LITMUS(message_passing, LIGHT_FENCES, 2, 2, 1 << 2, 3),
    LITMUS(store_buffering, RELAXED, 2, 2, 0, 4),
    LITMUS(store_buffering, RELEASE_ACQUIRE, 2, 2, 0, 4),
    LITMUS(store_buffering, FULL_FENCES, 2, 2, 1 << 0),
    LITMUS(load_buffering, RELAXED, 2, 2, 1 << 3, 3), // C11 allows all four: see model.h
    LITMUS(read_coherence, RELAXED, 2, 2, 1 << 2, 3),
    LITMUS(independent_reads, RELEASE_ACQUIRE, 4, 4, 0, 16),
    LITMUS(independent_reads, FULL_FENCES, 4, 4, 1 << 10),
    LITMUS(causality, RELAXED, 3, 2, 0, 8),
    LITMUS(causality, RELEASE_ACQUIRE, 3, 2, 1 << 2, 7),
    LITMUS(two_plus_two_writes, RELEASE_ACQUIRE, 2, 2, 0, 4),
    LITMUS(two_plus_two_writes, FULL_FENCES, 2, 2, 1 << 3),
    LITMUS(release_sequence, RELAXED, 3, 2, 0),
    LITMUS(release_sequence, RELEASE_ACQUIRE, 3, 2, 1 << 2),
    LITMUS(one_winner, RELAXED, 2, 2, 1 << 0 | 1 << 3, 2),
    LITMUS(plain_payload, RELEASE_ACQUIRE, 2, 1, 1 << 0, 1),
    LITMUS(plain_payload, RELEASE_ONLY, 2, .fault = FAULT_DATA_RACE),
    LITMUS(plain_payload, ACQUIRE_ONLY, 2, .fault = FAULT_DATA_RACE),
    LITMUS(endless_spin, RELAXED, 2, .fault = FAULT_HANG),
    LITMUS(false_assertion, RELAXED, 2, .fault = FAULT_ASSERTION),
    LITMUS(use_after_free, RELAXED, 1, .fault = FAULT_BAD_ADDRESS),
    LITMUS(sleep_and_wake, FULL_FENCES, 2),
    LITMUS(sleep_and_wake, RELEASE_ACQUIRE, 2, .fault = FAULT_LOST_WAKE_UP),
};

static bool passes(const struct litmus *litmus)
{
    orders = litmus->orders;
    result_count = litmus->results;
    outcomes = 0;
    const struct model_result result = model_check(&(struct model_test){
        .set_up = set_up,
        .thread_count = litmus->threads,
        .run = litmus->run,
        .on_end = litmus->run == two_plus_two_writes ? note_final_values : note_results});
    const uint32_t allowed = ((1U << (1 << result_count)) - 1) & ~litmus->forbidden;
    const bool is_right = result.fault == litmus->fault && (result.fault || outcomes == allowed) &&
                          (!litmus->executions || result.executions == litmus->executions);
    printf("%-6s %-40s %2ld executions, outcomes %#x %s\n", is_right ? "ok" : "FAILED",
           litmus->name, result.executions, outcomes, result.message);
    return is_right;
}

int main(void)
{
    int failures = 0;
    for (size_t i = 0; i < length_of(tests); i++)
        failures += !passes(&tests[i]);
    return failures != 0;
}
