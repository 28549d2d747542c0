// A model checker: it runs a few threads of real C code once for each execution that C11 allows.
//
// The code is compiled with -fsanitize=thread, which turns each memory access into a call, and
// hooks.c receives those calls. The threads are coroutines. Each atomic word keeps all of its
// stores, and a load may return any store that coherence and happens-before do not rule out. So
// loads return stale values, and stores to different words are seen in any order, even in different
// orders by different threads. Plain accesses are checked for data races.
//
// The model differs from C11 in these ways:
// - It has no load buffering: a load never returns a store that comes after that load by program
//   order and reads-from. C11 and Arm allow that among relaxed accesses. Two plain accesses that
//   only this rule keeps apart are still reported as a race.
// - A seq_cst access counts as acquire and release only, and a release sequence continues only
//   through read-modify-writes. Both allow more executions than C11 does, and hide none.
// - seq_cst fences also order plain accesses, and a weak compare-exchange never fails spuriously.
// - A sleeper's time limit expires only when no thread can run.
#pragma once

#include "common/compiler.h"

enum { MODEL_MOST_THREADS = 4 };

enum model_fault {
    FAULT_NONE,
    FAULT_DATA_RACE,
    FAULT_BAD_ADDRESS,  // a null pointer or freed memory was used
    FAULT_ASSERTION,    // an `assert` failed
    FAULT_HANG,         // a thread waits for ever, although it has seen every store
    FAULT_LOST_WAKE_UP, // a thread sleeps with no time limit, and no thread is left to wake it
    FAULT_UNSUPPORTED,  // the test exceeds a limit of the checker
};

// Takes an ordering away from every operation on the words of one name, to see whether the checker
// notices. `order` is memory_order_acquire or memory_order_release.
struct model_weakening {
    const char *word;
    memory_order order;
};

struct model_test {
    // Runs once, and happens before the threads. All state that the threads change must be in
    // memory from model_allocate, which is restored for each execution.
    void (*set_up)(void);
    int thread_count;
    void (*run)(int thread);
    void (*on_switch)(int thread); // optional: called whenever a thread starts or resumes
    void (*on_end)(void);          // optional: called when all threads have returned
    const char *(*name_of)(const void *word); // optional; NULL leaves a word out of traces
    struct model_weakening weakening;
    bool signal_fences_are_real; // atomic_signal_fence acts as atomic_thread_fence
    bool sleep_has_time_limit;
};

struct model_result {
    enum model_fault fault;
    char message[256];
    long executions; // in which all threads returned
    long timeouts;   // of sleepers, in all executions together
};

// Explores every execution, or stops at the first fault.
struct model_result model_check(const struct model_test *test);
// Prints the atomic operations of the execution in which the last model_check found its fault.
void model_print_trace(void);

// The rest is for the code under test.

// Zeroed memory, aligned to two cache lines. The zeroing does not count as a write.
void *model_allocate(size_t bytes) __attribute__((returns_nonnull));
// Counts as a write, and makes every later access a fault.
void model_free(const void *memory, size_t bytes);
// Declare the plain accesses of code that is not instrumented, such as memset.
void model_read(const void *memory, size_t bytes);
void model_write(const void *memory, size_t bytes);

// A spin loop calls the first at the top of each round, and the second after a round that achieved
// nothing. If such a round made no atomic store, the checker takes it to have had no effect, and
// explores only the executions without it. So a spin loop needs no bound.
void model_begin_spin(void);
void model_spin_failed(void);

// Blocks until the newest value of the word differs from `value`, or the time limit expires. After
// a timeout, the thread's loads see all stores made so far. Neither case adds any happens-before.
void model_sleep(const _Atomic uint32_t *word, uint32_t value);
